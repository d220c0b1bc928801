#include "core/base/text.h"

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "core/base/sys.h"

namespace weft {
namespace {

// The length of the printable UTF-8 sequence that `text` starts with, or 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  uint32_t point = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    point = point << 6 | (text[i] & 0x3f);
  }
  constexpr std::array<uint32_t, 3> kSmallest{0xa0, 0x800, 0x10000};  // 0x80-0x9f are controls
  const bool surrogate = point >= 0xd800 && point < 0xe000;
  return point >= kSmallest[length - 2] && point < 0x110000 && !surrogate ? length : 0;
}

int digit_value(char character) {
  if (character >= '0' && character <= '9') return character - '0';
  return character >= 'a' && character <= 'f' ? character - 'a' + 10 : INT32_MAX;
}

}  // namespace

TextWriter& TextWriter::operator<<(char character) {
  if (size_ + 1 == buffer_.size()) {
    truncated_ = true;
    return *this;
  }
  buffer_[size_++] = character;
  buffer_[size_] = '\0';
  return *this;
}

TextWriter& TextWriter::operator<<(std::string_view text) {
  for (const char character : text) *this << character;
  return *this;
}

TextWriter& TextWriter::operator<<(Quoted quoted) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  *this << '"';
  for (std::string_view rest = quoted.text; !rest.empty();) {
    const auto byte = static_cast<unsigned char>(rest[0]);
    const size_t length = printable_length(rest);
    if (length == 0) *this << "\\u00" << kDigits[byte >> 4] << kDigits[byte & 15];
    if (byte == '"' || byte == '\\') *this << '\\';
    *this << std::string_view(rest.data(), length);
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  return *this << '"';
}

TextWriter& TextWriter::append_decimal(int64_t number) {
  std::array<char, 20> digits{};
  return *this << std::string_view(digits.begin(),
                                   std::to_chars(digits.begin(), digits.end(), number).ptr);
}

long TextWriter::write_to(int fd) const {
  for (size_t done = 0; done < size_;) {
    const long written = sys::call(SYS_write, fd, &buffer_[done], size_ - done);
    if (written == -EINTR) continue;
    if (written < 0) return written;
    done += written;
  }
  return 0;
}

int64_t take_number(std::string_view& text, int base) {
  if (text.empty() || digit_value(text[0]) >= base) return -1;
  int64_t value = 0;
  for (; !text.empty() && digit_value(text[0]) < base; text.remove_prefix(1)) {
    if (__builtin_mul_overflow(value, base, &value) ||
        __builtin_add_overflow(value, digit_value(text[0]), &value)) {
      return -1;
    }
  }
  return value;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (text.size() < prefix.size() || std::string_view(text.data(), prefix.size()) != prefix) {
    return false;
  }
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head(text.data(), std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return {text.data(), text.find_last_not_of(kSpace) + 1};
}

}  // namespace weft
