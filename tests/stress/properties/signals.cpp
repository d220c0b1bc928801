// Two threads take turns to change masks, dispositions and alternate stacks, and to send and accept
// signals, among them the two that weft uses itself. Before each step its thread tells what its
// handlers saw and what is pending. A signal goes to the process only when at most one thread could
// take it.
#include "tests/programs/support/signals.h"

#include <poll.h>
#include <sys/signalfd.h>

#include <array>

#include "tests/stress/properties/transcript.h"

namespace {

constexpr int kSteps = 600;
const std::array kNumbers{SIGUSR1, SIGUSR2, SIGURG, SIGSYS, SIGWINCH, SIGCHLD, SIGRTMIN, SIGRTMAX};

bool is_ignored_by_default(int number) {
  return number == SIGURG || number == SIGWINCH || number == SIGCHLD;
}

long bits_of(const sigset_t& set) {
  long bits = 0;
  for (const int number : kNumbers) bits = bits * 2 + sigismember(&set, number);
  return bits;
}

sigset_t any_set(Random& random) {
  sigset_t set{};
  for (const int number : kNumbers) {
    if (random.one_in(3)) sigaddset(&set, number);
  }
  return set;
}

sigset_t own_mask() {
  sigset_t mask;
  CHECK_EQUAL(pthread_sigmask(SIG_BLOCK, nullptr, &mask), 0);
  return mask;
}

struct Delivery {
  siginfo_t info;
  long mask_in_handler;
  long mask_to_restore;
  int stack_flags;
};

// Written by its own thread; read by the other while this one waits for its turn.
struct Actor {
  pthread_t thread{};
  sigset_t mask{};
  std::array<Delivery, kSteps> deliveries{};
  std::atomic<int> delivered = 0;
  char alternate_stack[256 << 10]{};
};

Actor actors[2];
thread_local Actor* self;

Actor& other() { return actors[self == actors]; }

void on_signal(int, siginfo_t* info, void* context) {
  stack_t stack{};
  CHECK_EQUAL(sigaltstack(nullptr, &stack), 0);
  self->deliveries[self->delivered++] = {*info, bits_of(own_mask()),
                                         bits_of(static_cast<ucontext_t*>(context)->uc_sigmask),
                                         stack.ss_flags};
}

std::string describe(const siginfo_t& info) {
  return std::to_string(info.si_signo) + " code " + std::to_string(info.si_code) + " value " +
         std::to_string(info.si_code == SI_QUEUE ? info.si_int : 0) +
         (info.si_pid == getpid() ? " from us" : " from a stranger");
}

void set_disposition(Random& random) {
  const int number = random.pick(kNumbers);
  struct sigaction action{};
  action.sa_mask = any_set(random);
  action.sa_flags = SA_SIGINFO | random.one_of({0, SA_NODEFER}) | random.one_of({0, SA_ONSTACK}) |
                    random.one_of({0, SA_RESTART});
  action.sa_sigaction = on_signal;
  if (random.one_in(6)) action.sa_handler = SIG_IGN;
  if (is_ignored_by_default(number) && random.one_in(6)) action.sa_handler = SIG_DFL;
  if (is_ignored_by_default(number) && random.one_in(4)) action.sa_flags |= SA_RESETHAND;
  struct sigaction old{};
  CHECK_EQUAL(sigaction(number, &action, &old), 0);
  const auto name_of = [](const struct sigaction& it) {
    return it.sa_handler == SIG_DFL ? "default" : it.sa_handler == SIG_IGN ? "ignore" : "handler";
  };
  record("sigaction", number, name_of(action), action.sa_flags, bits_of(action.sa_mask), "was",
         name_of(old), old.sa_flags, bits_of(old.sa_mask));
}

void set_mask(Random& random) {
  const int how = random.one_of({SIG_BLOCK, SIG_BLOCK, SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK});
  const sigset_t set = any_set(random);
  sigset_t old;
  CHECK_EQUAL(pthread_sigmask(how, &set, &old), 0);
  record("mask", how, bits_of(set), "was", bits_of(old));
}

void set_stack(Random& random) {
  const stack_t stack{self->alternate_stack, random.one_of<int>({0, 0, SS_DISABLE}),
                      sizeof self->alternate_stack};
  stack_t old{};
  CHECK_EQUAL(sigaltstack(&stack, &old), 0);
  record("sigaltstack", stack.ss_flags, "was", old.ss_flags, old.ss_size);
}

void send_to_thread(Random& random) {
  const int number = random.pick(kNumbers);
  const int target = random.below(2);
  const int value = random.below(2) * random.below(1000);
  record("to thread", target, number, value,
         value != 0 ? pthread_sigqueue(actors[target].thread, number, {.sival_int = value})
                    : pthread_kill(actors[target].thread, number));
}

void send_to_process(Random& random) {
  const int number = random.pick(kNumbers);
  const int value = random.below(2) * random.below(1000);
  if (!sigismember(&self->mask, number) && !sigismember(&other().mask, number)) return;
  record(
      "to process", number, value,
      told(value != 0 ? sigqueue(getpid(), number, {.sival_int = value}) : kill(getpid(), number)));
}

void accept_one(Random& random) {
  const sigset_t set = any_set(random);
  siginfo_t info{};
  long result = 0;
  const bool by_descriptor = random.one_in(3);
  if (by_descriptor) {
    const int fd = signalfd(-1, &set, SFD_NONBLOCK);
    signalfd_siginfo read_info{};
    result = read(fd, &read_info, sizeof read_info);
    info.si_signo = read_info.ssi_signo;
    info.si_code = read_info.ssi_code;
    info.si_int = read_info.ssi_int;
    info.si_pid = read_info.ssi_pid;
    close(fd);
  } else {
    const timespec time{0, random.below(2) * 100'000L};
    result = sigtimedwait(&set, &info, &time);
  }
  record(by_descriptor ? "signalfd" : "sigtimedwait", bits_of(set),
         result < 0 ? told(result) : describe(info));
}

// Lets in whatever is pending, for the length of one call.
void wait_with_mask(Random& random) {
  const sigset_t mask = any_set(random);
  const timespec time{0, 100'000};
  const bool polls = random.one_in(2);
  record(polls ? "ppoll" : "pselect", bits_of(mask),
         told(polls ? ppoll(nullptr, 0, &time, &mask)
                    : pselect(0, nullptr, nullptr, nullptr, &time, &mask)));
}

// The first system call here returns only after every signal that is due has been handled.
void tell() {
  sigset_t pending;
  CHECK_EQUAL(sigpending(&pending), 0);
  for (int index = 0, count = self->delivered.exchange(0); index < count; ++index) {
    const Delivery& it = self->deliveries[index];
    record("  handled", describe(it.info), "masks", it.mask_in_handler, it.mask_to_restore, "stack",
           it.stack_flags);
  }
  record("  thread", self - actors, "mask", bits_of(own_mask()), "pending", bits_of(pending));
}

}  // namespace

CASE(signals, PERHAPS_BOUND("signalfd")) {
  Random random = begin_transcript();
  for (const int number : kNumbers) handle(number, on_signal);
  Semaphore turns[2];
  const auto play = [&](int index) {
    self = &actors[index];
    self->thread = pthread_self();
    // In the first turn each actor only gets ready.
    for (int step = 0; step < kSteps / 2; ++step) {
      turns[index].wait();
      tell();
      if (step > 0) {
        random.one_of({set_disposition, set_mask, set_mask, set_stack, send_to_thread,
                       send_to_thread, send_to_process, send_to_process, accept_one,
                       wait_with_mask})(random);
      }
      self->mask = own_mask();
      turns[1 - index].post();
    }
  };
  const pthread_t partner = spawn([&] { play(1); });
  turns[0].post();
  play(0);
  join(partner);
}
