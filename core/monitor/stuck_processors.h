// For when Ps are stuck inside weft, or have no M: the last two steps of the ladder in round.h.
//
// weft touches the program's memory, itself and through calls that "never wait". A page fault there
// may wait for another fiber: the server of a userfaultfd or of a FUSE file system. Such an M can
// be neither preempted nor robbed of its P, as it may be in the middle of anything.
#pragma once

#include "core/model/processor.h"

namespace weft {

// sysmon's own.
class StuckProcessors {
 public:
  // At every round. Shares out the fibers of Ps that will not run them. True if all Ps are stuck,
  // so that more must be lent.
  bool watch(Nanos time, bool is_short_of_workers);

 private:
  uint64_t switches_ = 0;
  Nanos watched_at_ = 0;
  Nanos stuck_for_ = 0;
};

}  // namespace weft
