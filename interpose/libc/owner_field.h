// What the owner field of a plain mutex holds. glibc never reads it, but programs assert that it
// equals gettid(). That is a real tid once they have asked, and they may first ask under the mutex.
#pragma once

#include <cstdint>
#include <tuple>

#include "interpose/arch/x86_64/glibc.h"
#include "shims/call/user_memory.h"

namespace weft {

class OwnerField {
 public:
  void set(int32_t& field) {
    field = own_tid() == glibcs_id_ ? told_tid_ : own_tid();
    latest_ = &field;
  }

  void forget_latest() { latest_ = nullptr; }

  // Inside weft.
  void note_told(int32_t tid) {
    glibcs_id_ = own_tid();
    told_tid_ = tid;
    uint32_t expected = glibcs_id_;
    if (latest_ != nullptr && tid != glibcs_id_) {
      std::ignore = compare_exchange_user(reinterpret_cast<uint32_t*>(latest_), expected, tid);
    }
    forget_latest();
  }

 private:
  int32_t glibcs_id_ = 0;  // a forked child has another
  int32_t told_tid_ = 0;
  int32_t* latest_ = nullptr;
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local OwnerField owner_field;

}  // namespace weft
