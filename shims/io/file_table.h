// What weft knows about the file behind each descriptor number.
//
// A number is not an identity: as in Linux, a call keeps its file when the number is closed under
// it. So a call holds a reference to a record, and pins the record's number while it uses that in
// calls that never wait. Whoever closes a number that is in use first moves the file to a hidden
// duplicate, which the last user closes.
//   user:    add a pin            fence   read the number
//   closer:  store a new number   fence   wait until there is no pin
#pragma once

#include "core/poll/netpoll.h"
#include "shims/io/files.h"

namespace weft::files {

enum class Kind : uint8_t {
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

inline bool is_watchable(Kind kind) { return kind >= Kind::device; }
inline bool is_socket(Kind kind) { return kind >= Kind::datagram; }
inline bool is_stream(Kind kind) { return kind >= Kind::unix_stream; }

enum Direction : uint8_t { kInput, kOutput };

struct Waiter;

// The part of a record that starts afresh with each file.
struct FileState {
  std::atomic<int> number{-1};  // changes under setup_lock; -1 if no duplicate could be made
  std::atomic<Kind> kind{Kind::unknown};
  std::atomic<uint32_t> watched{0};     // the events it is registered for; changes under setup_lock
  std::atomic<uint64_t> private_in{0};  // see is_private()

  // See file_traits.h. They change under setup_lock.
  std::atomic<bool> nonblocking{false};
  std::atomic<Nanos> checked_at{0};              // 0: the timeouts are not known
  std::array<std::atomic<Nanos>, 2> timeouts{};  // by Direction; 0 for none

  // These are set by anyone and never cleared.
  std::atomic<bool> unusual{false};   // an option makes non-blocking transfers mean something else
  std::atomic<bool> eventful{false};  // a short read may leave something to read
  std::atomic<bool> listening{false};

  std::atomic<uint8_t> accepters{0};         // see AcceptTurn
  std::atomic<uint32_t> direct_wakes{0};     // see readiness.h
  std::atomic<uint32_t> unheeded{0};         // events since it last had a waiter; only a hint
  std::atomic<uint64_t> drained_at{0};       // see Transfer::is_drained()
  std::atomic<long> last_write{0};           // its size, if it came from this process
  std::atomic<uint64_t> pipe_inode{0};       // for finding the peer
  long (*emulation)(Call&, long) = nullptr;  // published by `kind`, as is the cookie
  long cookie = 0;
  bool hidden = false;  // under the table's lock for hidden numbers
};

// Records are never unmapped, so a stale pointer causes a spurious wake at most. The Link is for
// the free list.
struct alignas(64) OpenFile : netpoll::Watcher, Link<OpenFile>, FileState {
  std::atomic<uint64_t> users{0};        // references, the table's included, and pins
  std::atomic<OpenFile*> peer{nullptr};  // the other end, as long as that points back
  SpinLock setup_lock;                   // held across short system calls; taken before `lock`
  SpinLock lock;                         // guards the rest
  List<Waiter> waiters;
  std::array<std::atomic<uint64_t>, 2> events{1, 1};  // counts, by Direction; anyone may read
};

// See stop_watching_epolls(). Every Kind::event file is then treated as a device.
inline constinit std::atomic<bool> epolls_stay_unwatched{false};

// False if weft must add no system call of its own to this fiber's, and not wait in its place.
inline bool may_intervene() { return !this_fiber().bound.load(relaxed) && !filtered.load(relaxed); }

// One call's hold on a file. It starts out pinned, and must not be pinned across a wait.
class FileUse {
 public:
  // Empty if the table has nothing to say: the kernel must then answer.
  explicit FileUse(int fd);
  ~FileUse() { drop(); }
  FileUse(const FileUse&) = delete;
  FileUse& operator=(const FileUse&) = delete;

  explicit operator bool() const { return file_ != nullptr; }
  OpenFile& operator*() const { return *file_; }
  OpenFile* operator->() const { return file_; }

  // The number is one of weft's, so the call must fail with EBADF.
  [[nodiscard]] bool hidden() const { return hidden_; }

  // Classifies the file on first use. Kind::unknown if empty, or unless may_intervene().
  Kind kind();

  // Pins the file's present number.
  int number();
  void unpin();
  void drop();

 private:
  OpenFile* file_ = nullptr;
  bool pinned_ = false;
  bool hidden_ = false;
};

// Takes a number out of the table for the scope in which the kernel closes or overwrites it.
class Closing {
 public:
  explicit Closing(int fd);
  ~Closing();
  Closing(const Closing&) = delete;
  Closing& operator=(const Closing&) = delete;

 private:
  std::atomic<uintptr_t>* slot_;
  OpenFile* peer_ = nullptr;
};

// Enters a file that the kernel has just made. `era` is current_era() from before that call.
// The result is only good for hints, and may be null.
OpenFile* add_created(int fd, Kind kind, bool nonblocking, uint64_t era);

// The lowest number from `first` to `last` that has a record or is hidden, or -1.
long first_in_use(unsigned first, unsigned last);

// Moves what is hidden at `fd` elsewhere. The number stays open, for the caller to overwrite.
// Returns 0 or minus an errno.
long vacate(int fd);

}  // namespace weft::files
