#include "scripts/command/process/fibers.h"

#include "core/base/call_names.h"
#include "core/model/fiber_table.h"

namespace weft::command {

namespace {

constexpr size_t kLongestName = 15;
constexpr size_t kMostRememberedTids = 4096;

std::string describe_call(long number) {
  const char* name = name_of_call(number);
  return name != nullptr ? name : std::to_string(number);
}

}  // namespace

// A copy of one. What lies beyond it reads as zeros.
class FiberReader::Record {
 public:
  explicit Record(std::string_view bytes) : bytes_(bytes) {}

  template <class T = uint64_t>
  [[nodiscard]] T at(uint64_t offset) const {
    T value{};
    if (offset < bytes_.size() && sizeof value <= bytes_.size() - offset)
      std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

 private:
  std::string_view bytes_;
};

FiberReader::FiberReader(Target& target, const DebugDescriptor& layout)
    : target_(target),
      layout_(layout),
      wait_reasons_(words_of(target.read_string(layout.wait_reasons))) {}

std::string FiberReader::copy(uint64_t address, size_t size) const {
  std::string bytes(size, '\0');
  target_.read_now(address, bytes.data(), size);
  return bytes;
}

std::vector<FiberView> FiberReader::look() {
  const uint64_t count = std::min<uint64_t>(target_.read_now<uint32_t>(layout_.chunk_count),
                                            kMostFibers / FiberTable::kChunkSize);
  const std::string chunks = copy(target_.read_now(layout_.chunks), count * layout_.chunk_size);
  std::vector<FiberView> views;
  views.reserve(count * layout_.fibers_per_chunk);
  for (uint64_t chunk = 0; chunk < count; ++chunk) {
    const uint64_t first = Record(chunks).at(chunk * layout_.chunk_size + layout_.chunk_fibers);
    const std::string records = copy(first, layout_.fibers_per_chunk * layout_.fiber_size);
    machines_.clear();
    for (uint64_t offset = 0; offset < records.size(); offset += layout_.fiber_size) {
      const Record fiber(std::string_view(records).substr(offset));
      if (fiber.at<int32_t>(layout_.fiber_id) != 0) views.push_back(view(first + offset, fiber));
    }
  }
  return views;
}

std::optional<FiberView> FiberReader::look_at(uint64_t record) {
  const std::string bytes = copy(record, layout_.fiber_size);
  if (Record(bytes).at<int32_t>(layout_.fiber_id) == 0) return {};
  machines_.clear();
  return view(record, Record(bytes));
}

std::optional<FiberView> FiberReader::look_on(uint64_t machine) {
  return look_at(target_.read_now(machine + layout_.machine_fiber));
}

int32_t FiberReader::known_id(Record fiber) {
  const auto id = fiber.at<int32_t>(layout_.fiber_id);
  const uint64_t home = fiber.at(layout_.fiber_home);
  if (home == 0 || fiber.at<int32_t>(layout_.fiber_known_tid) != -id) return id;
  if (real_tids_.size() == kMostRememberedTids) real_tids_.clear();
  int32_t& tid = real_tids_[id];
  if (tid == 0) tid = target_.read_now<int32_t>(home + layout_.machine_tid);
  return tid;
}

FiberView FiberReader::view(uint64_t address, Record fiber) {
  FiberView view;
  view.record = address;
  view.inner_id = fiber.at<int32_t>(layout_.fiber_id);
  const auto name = fiber.at<std::array<char, kLongestName>>(layout_.fiber_name);
  view.name.assign(name.begin(), std::ranges::find(name, '\0'));
  view.exit_word = fiber.at(layout_.fiber_clear_tid);
  view.charged = fiber.at<Nanos>(layout_.fiber_cpu_time);
  view.thread_pointer = fiber.at(layout_.fiber_thread_pointer);

  const auto park_state = fiber.at<uint32_t>(layout_.fiber_park_state);
  if (park_state != layout_.parked) add_machine(view, fiber);
  if (park_state == layout_.parked || park_state == layout_.asleep_at_home) {
    view.state = FiberState::waiting;
    const auto reason = fiber.at<uint8_t>(layout_.fiber_wait_reason);
    view.detail = reason < wait_reasons_.size() ? wait_reasons_[reason] : "";
    view.wait_object = fiber.at(layout_.fiber_wait_object);
  }
  if (fiber.at<uint8_t>(layout_.fiber_is_bound) != 0) view.place = Place::bound;

  const bool in_weft = fiber.at<uint32_t>(layout_.fiber_presence) != layout_.in_program;
  if (in_weft && fiber.at<uint8_t>(layout_.fiber_live_vectors) != 0) {
    view.frame = fiber.at(layout_.fiber_frame);
  } else if (view.machine == 0) {
    view.context = fiber.at(layout_.fiber_context);
  }
  view.id = known_id(fiber);
  return view;
}

// The M is read a moment after the fiber. A fiber that was in the program's code was running,
// whatever its M has done since.
void FiberReader::add_machine(FiberView& view, Record fiber) {
  const uint64_t address = fiber.at(layout_.fiber_machine);
  if (address == 0) return;
  std::string& bytes = machines_[address];
  if (bytes.empty()) {
    bytes = copy(address, sizeof(uint64_t) + std::max({layout_.machine_tid, layout_.machine_fiber,
                                                       layout_.machine_status, layout_.machine_call,
                                                       layout_.machine_placed_for}));
  }
  const Record machine(bytes);
  const bool in_program = fiber.at<uint32_t>(layout_.fiber_presence) == layout_.in_program;
  if (!in_program && machine.at(layout_.machine_fiber) != view.record) return;
  view.machine = address;
  view.machine_tid = machine.at<pid_t>(layout_.machine_tid);
  view.placed_for = machine.at<Cause>(layout_.machine_placed_for);
  if (view.placed_for != Cause::none) view.place = Place::placed;
  view.state = FiberState::running;
  if (!in_program && (machine.at(layout_.machine_status) & layout_.status_in_call) != 0) {
    view.state = FiberState::in_call;
    view.detail = describe_call(machine.at<long>(layout_.machine_call));
  }
}

std::optional<Registers> FiberReader::saved_registers(const FiberView& fiber) const {
  if (fiber.frame != 0) return registers_in(target_.read_now<Frame>(fiber.frame));
  if (fiber.context == 0) return {};
  constexpr std::array kSaved{UNW_X86_64_R12, UNW_X86_64_R13, UNW_X86_64_R14, UNW_X86_64_R15,
                              UNW_X86_64_RBX, UNW_X86_64_RBP, UNW_X86_64_RIP};
  using Slots = std::array<uint64_t, kSaved.size()>;
  Registers registers{};
  const uint64_t end = registers[UNW_X86_64_RSP] = fiber.context + layout_.context_size;
  const auto words = target_.read_now<Slots>(end - sizeof(Slots));
  for (size_t index = 0; index < kSaved.size(); ++index) registers[kSaved[index]] = words[index];
  return registers;
}

ThreadTimes FiberReader::times_of(const FiberView& fiber) {
  if (fiber.machine == 0) return {.on_core = fiber.charged};
  const ThreadTimes machine = target_.times_of(fiber.machine_tid);
  const auto claimed = target_.read_now<Nanos>(fiber.machine + layout_.machine_charged);
  const auto charged = target_.read_now<Nanos>(fiber.record + layout_.fiber_cpu_time);
  const bool is_still_on = target_.read_now(fiber.machine + layout_.machine_fiber) == fiber.record;
  return {charged + (is_still_on ? std::max<Nanos>(machine.on_core - claimed, 0) : 0),
          fiber.place != Place::shared ? machine.waiting_for_core : 0};
}

}  // namespace weft::command
