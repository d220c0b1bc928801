// Another process can name a home by its tid, to change its scheduling or to send it a signal. An
// idle home blocks signals, and nothing tells weft of either. So sysmon has the layer above look.
//
// It looks for changes of scheduling now and then while it is awake, as they matter only while
// fibers run. It looks for signals whenever one has been sent to any thread:
// core/poll/signal_edges.h. That includes weft's own kicks, so it then lets some time pass, the
// more the more homes there are.
#pragma once

#include "core/base/clock.h"

namespace weft::sysmon {

class OutsideWatch {
 public:
  // Returns when it next needs a round.
  Nanos look_when_due(Nanos time);

  // Whether sysmon's next sleep should end at a signal.
  [[nodiscard]] bool listens() const { return was_open_ && quiet_until_ == 0; }
  void note_signal() { has_signal_ = true; }

 private:
  Nanos looked_at_ = 0;
  Nanos quiet_until_ = 0;
  bool has_signal_ = false;
  bool was_open_ = false;
};

}  // namespace weft::sysmon
