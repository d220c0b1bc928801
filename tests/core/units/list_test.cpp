// The intrusive list, and the pool that is built on it.
#include "core/base/list.h"

#include <criterion/criterion.h>

#include <array>
#include <set>
#include <string>

#include "core/resources/pool.h"

namespace weft::test {
namespace {

struct Letter : Link<Letter> {
  char name = 0;
};

std::string spelling(const List<Letter>& list) {
  std::string word;
  for (const Letter* each = list.front(); each != nullptr; each = list.after(*each)) {
    word += each->name;
  }
  return word;
}

std::array<Letter, 3> abc() { return {{{{}, 'a'}, {{}, 'b'}, {{}, 'c'}}}; }

}  // namespace

TestSuite(list, .timeout = 30);

Test(list, takes_over_another_whether_or_not_either_is_empty) {
  auto [a, b, c] = abc();
  List<Letter> list;
  List<Letter> other;
  other.push_back(a);
  list.append(other);
  list.append(other);
  other.push_back(b);
  other.push_back(c);
  list.append(other);
  cr_expect(spelling(list) == "abc" && list.count() == 3 && other.count() == 0);
  cr_expect(a.previous == &c && b.previous == &a);
}

Test(list, grows_at_both_ends_and_drains_from_the_front) {
  auto [a, b, c] = abc();
  List<Letter> list;
  list.push_front(b);
  list.push_back(c);
  list.push_front(a);
  cr_expect(spelling(list) == "abc");
  for (const Letter* expected : {&a, &b, &c}) cr_expect(list.pop_front() == expected);
  cr_expect(list.empty() && list.pop_front() == nullptr);
}

Test(list, removes_from_any_place) {
  for (size_t place = 0; place < 3; ++place) {
    auto letters = abc();
    List<Letter> list;
    for (Letter& letter : letters) list.push_back(letter);
    cr_expect(letters[place].linked());
    list.remove(letters[place]);
    cr_expect(!letters[place].linked());
    const std::string rest = std::string("abc").erase(place, 1);
    cr_expect(spelling(list) == rest);
    list.push_back(letters[place]);
    cr_expect(spelling(list) == rest + letters[place].name);
  }
}

TestSuite(pool, .timeout = 30);

Test(pool, makes_distinct_records_over_many_slabs) {
  Pool<Letter> pool;
  std::set<Letter*> made;
  for (int i = 0; i < 10'000; ++i) made.insert(pool.take());
  cr_expect(made.size() == 10'000 && !made.contains(nullptr));
}

Test(pool, gives_a_recycled_record_back_as_it_was_left) {
  Pool<Letter> pool;
  Letter* first = pool.take();
  first->name = 'a';
  pool.recycle(*first);
  cr_expect(pool.take() == first && first->name == 'a');
}

}  // namespace weft::test
