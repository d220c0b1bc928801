// For when Ps are stuck inside weft, or have no M.
//
// weft touches the program's memory, itself and through calls that "never wait". A page fault there
// may wait for another fiber: the server of a userfaultfd or of a FUSE file system. Such an M can
// be neither preempted nor robbed of its P, as it may be in the middle of anything. So sysmon
// shares out its queue, lends more Ps if all are stuck, and recalls them once one is idle
// when it gives memory back.
#pragma once

#include "core/model/processor.h"

namespace weft {

// sysmon's own.
class StuckProcessors {
 public:
  // At every round.
  void watch(Nanos time);

  [[nodiscard]] size_t lent() const { return lent_; }
  // False once every P that was lent is back.
  bool recall();

 private:
  size_t lent_ = 0;
  uint64_t switches_ = 0;
  Nanos watched_at_ = 0;
  Nanos stuck_for_ = 0;
};

// For when the kernel has refused a worker, so that nobody searches.
void make_do_without_a_worker();

}  // namespace weft
