// From a descriptor's number to the record of its file.
//
// A number is not an identity: as in Linux, a call keeps its file when the number is closed under
// it. So a call holds a reference to a record, and pins the record's number while it uses that in
// calls that never wait. Whoever closes a number that is in use first moves the file to a hidden
// duplicate, which the last user closes.
//   user:    add a pin            fence   read the number
//   closer:  store a new number   fence   wait until there is no pin
#pragma once

#include "shims/io/route.h"

namespace weft::files {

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

  [[nodiscard]] Route route() const { return route_for(file_); }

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

// Enters a file that the kernel has just made. `generation` is current_generation() from before
// that call. The result is only good for hints, and may be null.
OpenFile* add_created(int fd, FileKind kind, bool nonblocking, uint64_t generation);

// No call has needed to know what this number is, and it is not one of weft's.
bool is_unknown(int fd);

// The lowest number from `first` to `last` that has a record or is hidden, or -1.
long first_in_use(unsigned first, unsigned last);

// Whether a descriptor from `first` on is open and not hidden. True too if /proc cannot tell.
bool program_has_any_from(int first);

// Moves what is hidden at `fd` elsewhere. The number stays open, for the caller to overwrite.
// Returns 0 or minus an errno.
long vacate(int fd);

}  // namespace weft::files
