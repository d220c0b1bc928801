// Building and parsing text without libc.
#include "core/base/text.h"

#include <criterion/criterion.h>

#include <cerrno>
#include <string>

namespace weft::test {
namespace {

template <class Value>
void check_prints(Value value, const std::string& expected) {
  Text<64> text;
  text << value;
  cr_expect(text.view() == expected, "%s, not %s", text.c_str(), expected.c_str());
}

}  // namespace

TestSuite(text, .timeout = 30);

Test(text, prints_numbers_to_their_limits) {
  for (const int64_t number : {0L, -1L, 10L, INT64_MAX, INT64_MIN}) {
    check_prints(number, std::to_string(number));
  }
}

Test(text, drops_what_does_not_fit) {
  Text<4> text;
  cr_expect(!(text << "abc").truncated());
  cr_expect((text << 'd').truncated());
  cr_expect_str_eq(text.c_str(), "abc");
}

Test(text, quotes_as_json) {
  check_prints(Quoted{"a\"b\\c\n\x7f"}, R"("a\"b\\c\u000a\u007f")");
  check_prints(Quoted{"é€😀"}, "\"é€😀\"");
}

Test(text, escapes_what_is_not_printable_utf8) {
  check_prints(Quoted{"\xe2\x82"}, R"("\u00e2\u0082")");                      // cut short
  check_prints(Quoted{"\xe0\x80\xaf"}, R"("\u00e0\u0080\u00af")");            // overlong
  check_prints(Quoted{"\xed\xa0\x80"}, R"("\u00ed\u00a0\u0080")");            // a surrogate
  check_prints(Quoted{"\xc2\x9b"}, R"("\u00c2\u009b")");                      // a control
  check_prints(Quoted{"\xf4\x90\x80\x80"}, R"("\u00f4\u0090\u0080\u0080")");  // beyond Unicode
}

Test(text, reports_a_failed_write) {
  Text<4> text;
  cr_expect((text << 'a').write_to(-1) == -EBADF);
}

Test(text, takes_numbers_and_leaves_the_rest) {
  std::string_view text = "12ff-";
  cr_expect(take_number(text) == 12);
  cr_expect(take_number(text, 16) == 255);
  cr_expect(take_number(text) == -1 && text == "-");
  text = "9223372036854775807";
  cr_expect(take_number(text) == INT64_MAX);
  text = "9223372036854775808";
  cr_expect(take_number(text) == -1);
}

Test(text, takes_prefixes_and_fields) {
  std::string_view text = "key:a,,b";
  cr_expect(!take_prefix(text, "key:a,,b,") && !take_prefix(text, "kex"));
  cr_expect(take_prefix(text, "key:"));
  for (const char* field : {"a", "", "b", ""}) cr_expect(take_until(text, ',') == field);
}

Test(text, trims_space) {
  cr_expect(trimmed(" \ta b\r\n") == "a b");
  cr_expect(trimmed(" \n").empty() && trimmed("").empty());
}

}  // namespace weft::test
