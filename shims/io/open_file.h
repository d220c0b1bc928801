// What weft knows about one open file. Records stay mapped, so a stale pointer causes a spurious
// wake at most.
#pragma once

#include "core/poll/netpoll.h"
#include "shims/call/call.h"
#include "shims/io/files.h"
#include "shims/io/waiters.h"

namespace weft::files {

enum class FileKind : uint8_t {
  unknown,   // not looked at yet, or not open
  plain,     // never watched and never duplicated: closing a copy would drop POSIX locks
  emulated,  // a plain file with set_emulated()
  // The rest can be watched.
  device,  // anything else whose transfers only the kernel can wait for
  terminal,
  event,  // an anonymous inode: eventfd, timerfd, epoll
  pipe,   // an anonymous one
  // Sockets.
  datagram,  // also Unix sequenced packets
  unix_stream,
  tcp,
};

inline bool is_watchable(FileKind kind) { return kind >= FileKind::device; }
inline bool is_socket(FileKind kind) { return kind >= FileKind::datagram; }
inline bool is_stream(FileKind kind) { return kind >= FileKind::unix_stream; }

// A new generation begins whenever the process may have given files away: at a fork, or when it
// sends descriptors. Never 0.
alignas(64) inline constinit std::atomic<uint64_t> times_shared{0};
inline uint64_t current_generation() { return times_shared.load() + 1; }

// Whether and how long a call on the file may wait, as last seen. Changes need the setup lock.
class Mode {
 public:
  // True if this process made the file, and has not since duplicated it or given files away. Every
  // change then passes through this one record. Otherwise the values age: see kCacheLife.
  [[nodiscard]] bool is_exact() const { return made_in_.load(relaxed) == current_generation(); }

  [[nodiscard]] bool is_nonblocking() const { return nonblocking_.load(relaxed); }
  // 0 for none.
  [[nodiscard]] Nanos timeout(Direction direction) const {
    return timeouts_[direction].load(relaxed);
  }
  // 0 if the timeouts are not known.
  [[nodiscard]] Nanos checked_at() const { return checked_at_.load(acquire); }

  void note_shared() { change(made_in_, uint64_t{0}); }
  void set_nonblocking(bool nonblocking) { change(nonblocking_, nonblocking); }
  void set_timeout(Direction direction, Nanos timeout) { change(timeouts_[direction], timeout); }
  void set_checked_at(Nanos time) { change(checked_at_, time); }

  // These two are set by anyone, and stay. On an unusual file, an attempt is not what it seems: a
  // socket has an option that changes it, a pipe may be locked by a splice, and an epoll set has
  // exclusive entries, which count only threads that wait in the kernel.
  [[nodiscard]] bool is_unusual() const { return unusual_.load(relaxed); }
  void note_unusual() { unusual_ = true; }
  [[nodiscard]] bool is_known_to_listen() const { return listening_.load(relaxed); }
  void note_listening() { listening_ = true; }

  // For another file, which was made in `generation`; 0 if it may be anyone's.
  void renew(bool nonblocking, uint64_t generation) {
    made_in_.store(generation, relaxed);
    checked_at_.store(0, relaxed);
    for (auto& timeout : timeouts_) timeout.store(0, relaxed);
    nonblocking_.store(nonblocking, relaxed);
    unusual_.store(false, relaxed);
    listening_.store(false, relaxed);
  }

 private:
  template <class T>
  static void change(std::atomic<T>& field, T value) {
    ranks::assert_held(Rank::file_setup);
    field.store(value);
  }

  std::atomic<uint64_t> made_in_{0};
  std::atomic<Nanos> checked_at_{0};
  std::array<std::atomic<Nanos>, 2> timeouts_{};
  std::atomic<bool> nonblocking_{false};
  std::atomic<bool> unusual_{false};
  std::atomic<bool> listening_{false};
};

// The file's place in the netpoller. Changes need the setup lock.
class Registration {
 public:
  [[nodiscard]] uint32_t events() const { return events_.load(acquire); }

  // Adds to the events. False if epoll refuses.
  bool watch(int fd, uint32_t events, netpoll::Watcher& watcher) {
    ranks::assert_held(Rank::file_setup);
    events |= this->events();
    if (netpoll::watch(fd, events, watcher) != 0) return false;
    events_ = events;
    return true;
  }

  // Returns the events that it had. The caller then takes the number out of the netpoller.
  uint32_t clear() {
    ranks::assert_held(Rank::file_setup);
    return events_.exchange(0);
  }

  void renew() { events_.store(0, relaxed); }

 private:
  std::atomic<uint32_t> events_{0};
};

// No flag makes one accept non-blocking. So fibers take turns to look and then accept, and only a
// rival outside the process can leave one of them waiting in the kernel.
class AcceptTurns {
 public:
  bool try_take() {
    State seen = State::free;
    while (
        !state_.compare_exchange_weak(seen, seen == State::free ? State::taken : State::wanted)) {
    }
    return seen == State::free;
  }
  // True if another fiber has wanted the turn meanwhile.
  bool give_back() { return state_.exchange(State::free) == State::wanted; }

 private:
  enum class State : uint8_t { free, taken, wanted };
  std::atomic<State> state_{State::free};
};

struct OpenFile;

// Hints that make a pipe or socket pair quick when both ends are in this process, and any stream
// when it has been read dry. A wrong one costs only time. Anyone may change them.
class Hints {
 public:
  // The other end, if that points back: see OpenFile::peer(). An eventfd is its own.
  [[nodiscard]] OpenFile* peer() const { return peer_.load(relaxed); }
  void set_peer(OpenFile* peer) { peer_.store(peer, relaxed); }
  [[nodiscard]] uint64_t pipe_inode() const { return pipe_inode_.load(); }
  void set_pipe_inode(uint64_t inode) { pipe_inode_ = inode; }

  // How often the peer has woken a reader, which then need not be in epoll: see readiness.h.
  [[nodiscard]] bool is_woken_directly() const {
    return direct_wakes_.load(relaxed) >= tuning::kDirectWakesToUnwatch;
  }
  void count_direct_wake() {
    if (!is_woken_directly()) direct_wakes_.store(direct_wakes_.load(relaxed) + 1, relaxed);
  }
  void forget_direct_wakes() { direct_wakes_.store(0, relaxed); }

  // The size of the peer's latest write.
  [[nodiscard]] long last_write() const { return last_write_.load(relaxed); }
  void set_last_write(long size) { last_write_.store(size, relaxed); }

  // The count of input events at which a read seemed to take everything.
  [[nodiscard]] uint64_t drained_at() const { return drained_at_.load(relaxed); }
  void set_drained_at(uint64_t count) { drained_at_.store(count, relaxed); }

  // The count of input events before a look that found nothing to read. This one is no guess.
  [[nodiscard]] uint64_t empty_at() const { return empty_at_.load(relaxed); }
  void set_empty_at(uint64_t count) { empty_at_.store(count, relaxed); }

  void renew() {
    set_peer(nullptr);
    set_empty_at(0);
    pipe_inode_.store(0, relaxed);
    forget_direct_wakes();
    set_last_write(0);
    set_drained_at(0);
  }

 private:
  std::atomic<OpenFile*> peer_{nullptr};
  std::atomic<uint64_t> pipe_inode_{0};
  std::atomic<long> last_write_{0};
  std::atomic<uint64_t> drained_at_{0};
  std::atomic<uint64_t> empty_at_{0};
  std::atomic<uint32_t> direct_wakes_{0};
};

// Who uses the record, and by which number. For file_table.cpp, whose header has the protocol.
class Usage {
 public:
  // -1 if it had to move and no duplicate could be made.
  [[nodiscard]] int number() const { return number_.load(); }
  int renumber(int number) {
    ranks::assert_held(Rank::file_setup);
    has_moved_ = true;
    return number_.exchange(number);
  }
  // To a hidden number. For the last user.
  [[nodiscard]] bool has_moved() const { return has_moved_; }

  // Adds a reference and a pin. Fails on a free record.
  bool try_hold() {
    uint64_t users = users_.load(relaxed);
    while (users != 0) {
      if (users_.compare_exchange_weak(users, users + kReference + kPin)) return true;
    }
    return false;
  }
  // True for the last reference.
  bool let_go(bool pinned) {
    const uint64_t share = pinned ? kReference + kPin : kReference;
    return users_.fetch_sub(share) == share;
  }
  void pin() { users_.fetch_add(kPin); }
  void unpin() { users_.fetch_sub(kPin); }
  [[nodiscard]] bool is_pinned() const { return users_.load() >= kPin; }
  [[nodiscard]] bool has_callers() const { return users_.load() != kReference; }

  // For another file. It starts with the table's reference.
  void renew(int number) {
    number_.store(number, relaxed);
    has_moved_ = false;
    users_.store(kReference, release);
  }

 private:
  static constexpr uint64_t kReference = 1;
  static constexpr uint64_t kPin = 1UL << 32;

  std::atomic<uint64_t> users_{0};
  std::atomic<int> number_{-1};
  bool has_moved_ = false;
};

struct Emulation {
  long (*serve)(const Piece&, long cookie) = nullptr;
  long cookie = 0;
};

// The Link is for the free list.
struct alignas(64) OpenFile : netpoll::Watcher, Link<OpenFile> {
  OpenFile() {
    on_events = [](Watcher& watcher, uint32_t events, List<Fiber>& woken) {
      static_cast<OpenFile&>(watcher).waiters.deliver(events, woken);
    };
  }

  [[nodiscard]] int number() const { return usage.number(); }

  [[nodiscard]] OpenFile* peer() const {
    OpenFile* other = hints.peer();
    return other != nullptr && other->hints.peer() == this ? other : nullptr;
  }

  // Any input since the last look is an event that the netpoller has yet to deliver, or will report
  // when the file is registered. So a caller that is going to wait need not look first.
  [[nodiscard]] bool is_known_empty() const {
    return hints.empty_at() == waiters.count(kInput) && !waiters.is_eventful() &&
           !mode.is_unusual();
  }

  // For input that this process has just given the file.
  void wake_directly() {
    if (waiters.announce(kInput)) hints.count_direct_wake();
  }

  std::atomic<FileKind> kind{FileKind::unknown};  // set once, under the setup lock or at creation
  SpinLock<Rank::file_setup> setup_lock;          // held across short system calls
  AcceptTurns accept_turns;
  Registration registration;
  Emulation emulation;  // published by `kind`
  Usage usage;
  Mode mode;
  Hints hints;
  Waiters waiters;
};

}  // namespace weft::files
