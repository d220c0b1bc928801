// User and group ids, and capabilities.
//
// Linux keeps them per thread. glibc makes them the process's by signalling every thread to repeat
// the call. weft drops those signals, and repeats glibc's one remaining call on every M instead.
// The same call from anywhere else changes one thread, as it does natively.

#include <linux/capability.h>
#include <linux/limits.h>

#include <algorithm>

#include "core/threads/machines.h"
#include "shims/call/above.h"
#include "shims/kernel_state/change.h"
#include "shims/kernel_state/kinds.h"
#include "shims/kernel_state/withdrawal.h"
#include "shims/task/threads.h"
#include "shims/thread/identity.h"

namespace weft {
namespace {

// glibc's own lock admits one caller at a time too, but there may be several copies of glibc.
constinit SpinLock<Rank::credentials> broadcast_lock;
constinit SystemCall broadcast;  // under that lock

// A withdrawal has waited for this. Its leader calls the others again, but nobody calls the leader.
void finish_changing_ids() {
  this_task().call.set_changing_ids(false);
  if (withdrawal::pending.leader.load() == &this_fiber()) this_fiber().attend_to(kWithdraw);
}

// The home of a thread that has ended. It runs nothing more, and is not used again.
bool is_ending_with_own_rights() {
  Fiber* owner = this_machine().mailbox.owner();
  return (this_machine().thread.kernel_state() & kernel_state::kRights) != 0 &&
         (owner == nullptr || !is_live(*owner));
}

long change_every_thread(const SystemCall& call) {
  finish_changing_ids();
  const Locked locked(broadcast_lock);
  if (const long error = pass_quick(call); error != 0) return error;
  broadcast = call;
  machines.broadcast([] {
    // To go on would leave a thread with privileges that the program believes it has dropped.
    check(pass_quick(broadcast) == 0 || is_ending_with_own_rights(),
          "a change of user or group failed on some threads only");
  });
  return 0;
}

using CapabilityHeader = __user_cap_header_struct;
using Capabilities = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

bool has_exactly(CapabilityHeader header, const Capabilities* given) {
  Capabilities wanted{};
  Capabilities held{};
  if (header.version != _LINUX_CAPABILITY_VERSION_3 || !read_user(wanted, given) ||
      sys::call(SYS_capget, &header, &held) != 0) {
    return false;
  }
  return std::ranges::equal(wanted, held, [](const auto& a, const auto& b) {
    return a.effective == b.effective && a.permitted == b.permitted &&
           a.inheritable == b.inheritable;
  });
}

}  // namespace

long shim_set_ids(Call& call) {
  return above::is_glibcs_own_call(call.call_site()) ? change_every_thread(call.system_call())
                                                     : change_this_thread(call.system_call());
}

long shim_setgroups(Call& call) {
  const auto count = call.arg<unsigned>(0);
  if (count == 0 || count > NGROUPS_MAX || !above::is_glibcs_own_call(call.call_site()))
    return shim_set_ids(call);
  finish_changing_ids();
  // Every M must get the same list, whatever other threads do to the program's.
  const size_t size = count * sizeof(gid_t);
  void* groups = sys::map(size);
  if (groups == nullptr) return -ENOMEM;
  const long result = copy_user(groups, call.arg<const void*>(1), size)
                          ? change_every_thread({SYS_setgroups, {count, sys::word(groups)}})
                          : -EFAULT;
  sys::unmap(groups, size);
  return result;
}

// setfsuid and setfsgid, which return the old id and never fail.
long shim_set_file_system_id(Call& call) {
  constexpr uint32_t kQuery = UINT32_MAX;
  const long current = sys::call(call.number(), kQuery);
  const auto wanted = call.arg<uint32_t>(0);
  return change_unless(wanted == kQuery || wanted == current, call);
}

// capget and capset, which name their thread inside a header.
long shim_capabilities(Call& call) {
  auto* given = call.arg<CapabilityHeader*>(0);
  CapabilityHeader header{};
  if (!read_user(header, given)) return -EFAULT;
  const uint32_t version = header.version;
  if (find_thread(header.pid) == &this_fiber()) header.pid = 0;

  SystemCall translated = call.system_call();
  translated.args[0] = sys::word(&header);
  long result = 0;
  if (call.number() == SYS_capget) {
    header.pid = kernel_tid(header.pid);
    result = pass_quick(translated);
  } else if (header.pid != 0) {
    header.pid = -1;  // the kernel refuses any other thread, once it has checked the version
    result = pass_quick(translated);
  } else {
    const bool is_so = has_exactly(header, call.arg<const Capabilities*>(1));
    result = is_so ? pass_quick(translated) : change_this_thread(translated);
  }
  // The kernel answers a version that it does not know with the one that it prefers.
  return header.version == version || write_user(&given->version, header.version) ? result
                                                                                  : -EFAULT;
}

}  // namespace weft
