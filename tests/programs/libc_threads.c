// Threads that glibc starts without going through the exported pthread_create. In each case such a
// thread is the process's first.
#include <aio.h>
#include <mqueue.h>
#include <netdb.h>
#include <semaphore.h>
#include <threads.h>

#include "tests/programs/support/program.h"

static mtx_t mutex;
static cnd_t changed;
static long turn;

static int take_turns(void* index) {
  for (int round = 0; round < 50; round++) {
    CHECK_EQUAL(mtx_lock(&mutex), thrd_success);
    while (turn % 4 != (long)index) CHECK_EQUAL(cnd_wait(&changed, &mutex), thrd_success);
    turn++;
    cnd_broadcast(&changed);
    mtx_unlock(&mutex);
    thrd_yield();
  }
  thrd_exit((int)(long)index);
}

CASE(c11_threads_take_turns) {
  mtx_init(&mutex, mtx_plain);
  cnd_init(&changed);
  thrd_t threads[4];
  for (long i = 0; i < 4; i++)
    CHECK_EQUAL(thrd_create(&threads[i], take_turns, (void*)i), thrd_success);
  for (int i = 0, result; i < 4; i++)
    CHECK(thrd_join(threads[i], &result) == thrd_success && result == i);
  CHECK_EQUAL(turn, 200);
  const struct timespec deadline = after_ms(CLOCK_REALTIME, 5);
  mtx_lock(&mutex);
  CHECK_EQUAL(cnd_timedwait(&changed, &mutex, &deadline), thrd_timedout);
}

static sem_t notified;

static void notify(union sigval value) {
  CHECK(value.sival_int == 42 && gettid() != getpid());
  sem_post(&notified);
}

static struct sigevent on_a_new_thread(void) {
  sem_init(&notified, 0, 0);
  return (struct sigevent){
      .sigev_notify = SIGEV_THREAD, .sigev_notify_function = notify, .sigev_value = {42}};
}

CASE(asynchronous_io_completes) {
  int fds[2];
  char bytes[4] = "";
  CHECK_EQUAL(pipe(fds), 0);
  // The helper threads idle on a cond, which later requests signal from inside glibc.
  for (int round = 0; round < 3; round++) {
    struct aiocb request = {
        .aio_fildes = fds[0], .aio_buf = bytes, .aio_nbytes = 4, .aio_sigevent = on_a_new_thread()};
    const struct aiocb* requests[] = {&request};
    CHECK_EQUAL(aio_read(&request), 0);
    settle();
    CHECK_EQUAL(aio_error(&request), EINPROGRESS);
    CHECK_EQUAL(write(fds[1], "abc", 4), 4);
    CHECK_EQUAL(aio_suspend(requests, 1, nullptr), 0);
    CHECK(sem_wait(&notified) == 0 && aio_return(&request) == 4 && strcmp(bytes, "abc") == 0);
  }
}

CASE(message_queue_notifies_and_blocks) {
  char name[32];
  snprintf(name, sizeof name, "/weft-test-%d", getpid());
  struct mq_attr one_byte = {.mq_maxmsg = 1, .mq_msgsize = 1};
  const mqd_t queue = mq_open(name, O_CREAT | O_EXCL | O_RDWR, 0600, &one_byte);
  if (queue < 0) skip("needs message queues");
  mq_unlink(name);
  const struct sigevent event = on_a_new_thread();
  CHECK_EQUAL(mq_notify(queue, &event), 0);
  CHECK_EQUAL(mq_send(queue, "x", 1, 0), 0);
  CHECK_EQUAL(sem_wait(&notified), 0);
  const struct timespec deadline = after_ms(CLOCK_REALTIME, 5);
  CHECK_FAILS(mq_timedsend(queue, "y", 1, 0, &deadline), ETIMEDOUT);
}

CASE(asynchronous_lookup_completes) {
  const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_family = AF_INET};
  for (int mode = GAI_WAIT; mode <= GAI_NOWAIT; mode++) {
    struct gaicb request = {.ar_name = "127.0.0.1", .ar_request = &hints};
    struct gaicb* requests[] = {&request};
    struct sigevent event = on_a_new_thread();
    CHECK_EQUAL(getaddrinfo_a(mode, requests, 1, &event), 0);
    if (mode == GAI_NOWAIT) CHECK_EQUAL(sem_wait(&notified), 0);
    CHECK(gai_error(&request) == 0 && request.ar_result->ai_family == AF_INET);
  }
}
