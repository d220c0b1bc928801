// Libraries that are loaded while threads run.
#include <dlfcn.h>
#include <semaphore.h>

#include "tests/programs/plugins/plugin.h"
#include "tests/programs/support/descriptors.h"

namespace {

void* load(const char* name, int flags = 0) {
  void* library = dlopen(name, RTLD_NOW | flags);
  CHECK_THAT(library != nullptr, dlerror());
  return library;
}

const Plugin& plugin_in(void* library) { return *static_cast<Plugin*>(dlsym(library, "plugin")); }

void share_turns_with(const Plugin& plugin) {
  Turns turns{PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
  const pthread_t thread = plugin.start_taking_turns(&turns);
  take_turns(&turns, 0);
  join(thread);
  CHECK_EQUAL(turns.count, 400);
}

}  // namespace

CASE(threads_old_and_new_get_the_librarys_storage) {
  std::atomic<const Plugin*> plugin{};
  const auto use_storage = [&](int index) {
    WAIT_UNTIL(plugin != nullptr);
    for (const auto storage : {plugin.load()->dynamic_storage, plugin.load()->static_storage}) {
      CHECK_EQUAL(*storage(), 7);
      *storage() = 100 + index;
      usleep(1000);
      CHECK_EQUAL(*storage(), 100 + index);
    }
  };
  const Threads earlier(6, use_storage);
  plugin = &plugin_in(load("plugin.so"));
  earlier.join();
  Threads(6, use_storage).join();
  use_storage(0);
}

// RTLD_DEEPBIND binds the plugin straight to libc, past anything that is preloaded.
THREAD_CASE(deeply_bound_library_shares_a_cond) {
  share_turns_with(plugin_in(load("plugin.so", RTLD_DEEPBIND)));
}

THREAD_CASE(librarys_own_system_call_blocks_after_every_reload) {
  const Channel channel = make_pipe();
  for (int round = 0; round < 4; ++round) {
    void* library = load("plugin.so");
    char byte = 0;
    for (int i = 0; i < 100; ++i) CHECK_EQUAL(plugin_in(library).read_byte(-1, &byte), -EBADF);
    put_soon(channel.out);
    CHECK(plugin_in(library).read_byte(channel.in, &byte) == 1 && byte == 'x');
    CHECK_EQUAL(dlclose(library), 0);
  }
}

CASE(constructor_starts_the_first_thread_inside_dlopen) {
  void* library = load("early_thread.so");
  auto* may_end = static_cast<sem_t*>(dlsym(library, "early_thread_may_end"));
  sem_post(may_end);
  CHECK(join(*static_cast<pthread_t*>(dlsym(library, "early_thread"))) == may_end);
}
