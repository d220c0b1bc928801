// Passes tokens round a ring of threads and prints hand-offs a second. Usage: Ring SECONDS
import java.nio.ByteBuffer;
import java.nio.channels.*;
import java.util.*;
import java.util.concurrent.*;

public class Ring {
  static int deep(int n) {
    return deep(n + 1) + 1;
  }
  public static void main(String[] args) throws Exception {
    final int n = 256;
    List<BlockingQueue<long[]>> queues = new ArrayList<>();
    for (int i = 0; i <= n; i++) queues.add(new LinkedBlockingQueue<>());
    List<Thread> threads = new ArrayList<>();
    for (int i = 0; i < n; i++) {
      final int me = i;
      threads.add(new Thread(() -> {
        try {
          for (;;) {
            long[] v = queues.get(me).take().clone();
            v[0] += me;
            queues.get(me + 1).put(v);
          }
        } catch (InterruptedException done) {
        }
      }));
    }
    threads.forEach(Thread::start);
    for (int i = 0; i < 16; i++) queues.get(0).put(new long[32]);
    long start = System.nanoTime(), laps = 0, elapsed;
    while ((elapsed = System.nanoTime() - start) < Double.parseDouble(args[0]) * 1e9) {
      if (queues.get(n).take()[0] != n * (n - 1) / 2)
        throw new Error("wrong sum");
      queues.get(0).put(new long[32]);
      laps++;
    }
    System.gc();
    Pipe pipe = Pipe.open();
    FutureTask<Boolean> signals = new FutureTask<>(() -> {
      try {
        deep(0);
        return false;
      } catch (StackOverflowError expected) {
      }
      try {
        pipe.source().read(ByteBuffer.allocate(1));
        return false;
      } catch (ClosedByInterruptException expected) {
        return true;
      }
    });
    threads.add(new Thread(signals));
    threads.get(n).start();
    Thread.sleep(200);
    for (Thread t : threads) {
      t.interrupt();
      t.join();
    }
    if (!signals.get())
      throw new Error("no overflow or no interrupt");
    System.out.printf(Locale.ROOT, "%f%n", laps * n * 1e9 / elapsed);
  }
}
