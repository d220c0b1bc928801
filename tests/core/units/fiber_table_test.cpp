// Fiber records: their ids, their reuse, and the return of their memory.
#include "core/model/fiber_table.h"

#include <criterion/criterion.h>
#include <unistd.h>

#include <set>
#include <vector>

namespace weft::test {
namespace {

void allocate_main() { fibers.allocate(nullptr); }

std::vector<Fiber*> allocate(size_t count, FiberCache* cache = nullptr) {
  std::vector<Fiber*> records(count);
  for (Fiber*& fiber : records) fiber = fibers.allocate(cache);
  return records;
}

void free_all(const std::vector<Fiber*>& records, FiberCache* cache = nullptr) {
  for (Fiber* fiber : records) fibers.free(*fiber, cache);
}

}  // namespace

TestSuite(fiber_table, .init = allocate_main, .timeout = 120);

Test(fiber_table, first_fiber_has_the_pid_until_it_ends) {
  Fiber* main = fibers.main();
  cr_assert(main != nullptr && main->id() == getpid());
  fibers.free(*main, nullptr);
  cr_expect(fibers.allocate(nullptr) == main && main->id() >= kFirstFiberId);
  cr_expect(fibers.main() == nullptr);
}

Test(fiber_table, ids_of_several_bands_lead_to_their_records) {
  for (Fiber* fiber : allocate(3000)) {
    cr_assert(fiber->id() >= kFirstFiberId && fiber->id() < kFiberIdLimit);
    cr_assert(fibers.find(fiber->id()) == fiber);
  }
}

Test(fiber_table, other_ids_lead_nowhere) {
  for (const int32_t id : {0, -1, INT32_MIN, kFirstFiberId - 1, kFirstFiberId + 1,
                           kFiberIdLimit - 1, kFiberIdLimit, INT32_MAX}) {
    cr_expect(fibers.find(id) == nullptr, "%d", id);
  }
}

Test(fiber_table, reused_record_is_clean_and_has_a_new_id) {
  FiberCache cache;
  Fiber* record = fibers.allocate(&cache);
  std::set<int32_t> ids;
  for (int round = 0; round < 1000; ++round) {
    const int32_t id = record->id();
    ids.insert(id);
    record->attend_to(kSignal);
    record->cpu_time = 1;
    fibers.free(*record, &cache);
    cr_assert(fibers.allocate(&cache) == record && fibers.find(id) == nullptr);
    cr_assert(!record->needs(kSignal) && record->cpu_time == 0);
  }
  cr_expect(ids.size() == 1000);
}

Test(fiber_table, full_cache_returns_records_to_the_table) {
  FiberCache cache;
  free_all(allocate(1000), &cache);
  cr_expect(cache.size > 0 && cache.size < 500);
  const uint32_t capacity = fibers.capacity();
  allocate(1000, &cache);
  cr_expect(cache.size < FiberTable::kChunkSize && fibers.capacity() == capacity);
}

Test(fiber_table, search_skips_free_records) {
  const std::vector<Fiber*> records = allocate(2);
  fibers.free(*records[0], nullptr);
  const auto any = [](const Fiber&) { return true; };
  cr_expect(fibers.find_if(any, 1) == records[1]);
  cr_expect(fibers.find_if(any, records[1]->record.index() + 1) == nullptr);
}

Test(fiber_table, holds_its_records_and_no_other_address) {
  for (const Fiber* fiber : allocate(FiberTable::kChunkSize + 1)) {
    cr_assert(fibers.holds(fiber) && !fibers.holds(&fiber->saved) && !fibers.holds(&fiber->side()));
  }
  cr_expect(!fibers.holds(nullptr) && !fibers.holds(&fibers));
}

Test(fiber_table, trim_wipes_free_chunks_alone_and_repeats_no_id) {
  const std::vector<Fiber*> records = allocate(2 * FiberTable::kChunkSize - 1);
  std::set<int32_t> old_ids;
  for (const Fiber* fiber : records) old_ids.insert(fiber->id());
  Frame& beside_main = records.front()->side().frame;
  Frame& in_free_chunk = records.back()->side().frame;
  beside_main.rax = in_free_chunk.rax = 1;
  cr_expect(!fibers.worth_trimming());
  free_all(records);
  cr_expect(fibers.worth_trimming());
  fibers.trim();
  cr_expect(beside_main.rax == 1 && in_free_chunk.rax == 0 && !fibers.worth_trimming());
  for (Fiber* fiber : allocate(records.size())) {
    cr_assert(!old_ids.contains(fiber->id()) && fibers.find(fiber->id()) == fiber);
  }
  cr_expect(fibers.capacity() == 2 * FiberTable::kChunkSize);
}

}  // namespace weft::test
