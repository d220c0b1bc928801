#include "scripts/command/process/fibers.h"

#include <algorithm>

#include "core/base/call_names.h"
#include "core/base/text.h"
#include "core/model/fiber_table.h"

namespace weft::command {

namespace {

constexpr size_t kLongestName = 15;

std::string describe_call(long number) {
  const char* name = name_of_call(number);
  return name != nullptr ? name : std::to_string(number);
}

// From a Frame or from ptrace, whose fields have the same names.
template <class Saved>
Registers registers_in(const Saved& saved) {
  const std::array words{saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi,
                         saved.rbp, saved.rsp, saved.r8,  saved.r9,  saved.r10, saved.r11,
                         saved.r12, saved.r13, saved.r14, saved.r15, saved.rip};
  Registers registers{};
  std::ranges::copy(words, registers.begin());
  return registers;
}

class Reader {
 public:
  Reader(Tracee& tracee, const DebugDescriptor& layout, const Pause& pause)
      : tracee_(tracee),
        layout_(layout),
        pause_(pause),
        wait_reasons_(tracee.read_string(layout.wait_reasons)) {}

  [[nodiscard]] FiberView view(uint64_t fiber) const {
    FiberView view;
    view.inner_id = tracee_.read<int32_t>(fiber + layout_.fiber_id);
    const uint64_t home = tracee_.read(fiber + layout_.fiber_home);
    const bool has_real_tid =
        home != 0 && tracee_.read<int32_t>(fiber + layout_.fiber_known_tid) == -view.inner_id;
    view.id = has_real_tid ? tracee_.read<int32_t>(home + layout_.machine_tid) : view.inner_id;
    view.name = tracee_.read_string(fiber + layout_.fiber_name, kLongestName);
    view.exit_word = tracee_.read(fiber + layout_.fiber_clear_tid);
    const auto park_state = tracee_.read<uint32_t>(fiber + layout_.fiber_park_state);
    const uint64_t machine = machine_running(fiber);
    if (park_state == layout_.parked || park_state == layout_.asleep_at_home) {
      view.state = "waiting";
      view.detail = wait_reason(tracee_.read<uint8_t>(fiber + layout_.fiber_wait_reason));
      view.wait_object = tracee_.read(fiber + layout_.fiber_wait_object);
    } else if (machine == 0) {
      view.state = "runnable";
    } else if ((tracee_.read(machine + layout_.machine_status) & layout_.status_in_call) != 0) {
      view.state = "in a system call";
      view.detail = describe_call(tracee_.read<long>(machine + layout_.machine_call));
    } else {
      view.state = "running";
    }
    return view;
  }

  // As near to the program's own code as they are to be had.
  [[nodiscard]] std::optional<Registers> registers(uint64_t fiber) const {
    const uint64_t machine = machine_running(fiber);
    const bool in_weft =
        tracee_.read<uint32_t>(fiber + layout_.fiber_presence) != layout_.in_program;
    if (in_weft && tracee_.read<uint8_t>(fiber + layout_.fiber_live_vectors) != 0) {
      return registers_in(tracee_.read<Frame>(tracee_.read(fiber + layout_.fiber_frame)));
    }
    if (machine == 0) return context_registers(tracee_.read(fiber + layout_.fiber_context));
    const std::optional<user_regs_struct> live =
        pause_.registers_of(tracee_.read(fiber + layout_.fiber_thread_pointer),
                            tracee_.read<pid_t>(machine + layout_.machine_tid));
    return live ? std::optional(registers_in(*live)) : std::nullopt;
  }

 private:
  // 0 if the fiber is off its M.
  [[nodiscard]] uint64_t machine_running(uint64_t fiber) const {
    const uint64_t machine = tracee_.read(fiber + layout_.fiber_machine);
    return tracee_.read(machine + layout_.machine_fiber) == fiber ? machine : 0;
  }

  [[nodiscard]] Registers context_registers(uint64_t context) const {
    Registers registers{};
    uint64_t slot = registers[UNW_X86_64_RSP] = context + layout_.context_size;
    for (const int number : {UNW_X86_64_RIP, UNW_X86_64_RBP, UNW_X86_64_RBX, UNW_X86_64_R15,
                             UNW_X86_64_R14, UNW_X86_64_R13, UNW_X86_64_R12}) {
      registers[number] = tracee_.read(slot -= sizeof slot);
    }
    return registers;
  }

  [[nodiscard]] std::string_view wait_reason(uint8_t number) const {
    std::string_view rest = wait_reasons_;
    for (; number > 0; --number) take_until(rest, ' ');
    return take_until(rest, ' ');
  }

  Tracee& tracee_;
  const DebugDescriptor& layout_;
  const Pause& pause_;
  std::string wait_reasons_;
};

}  // namespace

std::vector<FiberView> read_fibers(Tracee& tracee, const DebugDescriptor& layout,
                                   const Pause& pause, const Unwinder& unwinder) {
  const Reader reader(tracee, layout, pause);
  const uint64_t records = std::min<uint64_t>(
      tracee.read<uint32_t>(layout.chunk_count) * layout.fibers_per_chunk, kMostFibers);
  const uint64_t chunks = tracee.read(layout.chunks);
  std::vector<FiberView> views;
  for (uint64_t index = 0; index < records; ++index) {
    const uint64_t chunk = chunks + index / layout.fibers_per_chunk * layout.chunk_size;
    const uint64_t fiber = tracee.read(chunk + layout.chunk_fibers) +
                           index % layout.fibers_per_chunk * layout.fiber_size;
    if (tracee.read<int32_t>(fiber + layout.fiber_id) == 0) continue;
    FiberView& view = views.emplace_back(reader.view(fiber));
    if (const auto registers = reader.registers(fiber)) view.stack = unwinder.unwind(*registers);
  }
  std::ranges::sort(views, {}, &FiberView::id);
  return views;
}

}  // namespace weft::command
