// Text building without libc, for code that may run between two instructions of the program.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>

namespace weft {

// Wraps a string that comes from the user, to be written as a JSON string with its quotes.
// Control characters and bytes that are not UTF-8 are escaped, so it is safe on a terminal too.
struct Quoted {
  std::string_view text;
};

// Appends to a buffer that it does not own. Always NUL-terminated; drops what does not fit.
class TextWriter {
 public:
  explicit TextWriter(std::span<char> buffer) : buffer_(buffer) { buffer_[0] = '\0'; }
  TextWriter(const TextWriter&) = delete;
  TextWriter& operator=(const TextWriter&) = delete;

  TextWriter& operator<<(char character);
  TextWriter& operator<<(std::string_view text);
  TextWriter& operator<<(Quoted quoted);
  template <std::integral T>
  TextWriter& operator<<(T number) {
    return append_decimal(static_cast<int64_t>(number));
  }

  [[nodiscard]] const char* c_str() const { return buffer_.data(); }
  [[nodiscard]] std::string_view view() const { return {buffer_.data(), size_}; }
  [[nodiscard]] bool truncated() const { return truncated_; }

  // Writes all of the text. Returns 0 or minus an errno.
  long write_to(int fd) const;

 private:
  TextWriter& append_decimal(int64_t number);

  std::span<char> buffer_;
  size_t size_ = 0;
  bool truncated_ = false;
};

template <size_t Capacity>
class Text : private std::array<char, Capacity>, public TextWriter {
 public:
  Text() : TextWriter({this->data(), Capacity}) {}
};

// Removes leading digits from `text` and returns their value; -1 if there are none, or too many.
int64_t take_number(std::string_view& text, int base = 10);

// Removes `prefix` from `text` if it is there.
bool take_prefix(std::string_view& text, std::string_view prefix);

// Removes and returns the part of `text` before the first `separator`, which is dropped.
std::string_view take_until(std::string_view& text, char separator);

std::string_view trimmed(std::string_view text);

}  // namespace weft
