// Launches children while other threads allocate native memory. With the VFORK mechanism, a child
// calls malloc before exec, and so may wait for an arena that one of those threads has locked.
import java.lang.reflect.Field;
import sun.misc.Unsafe;

public class Launcher {
  private static final int ALLOCATORS = 4;
  private static final int CHILDREN = 300;

  // The sizes are above those of malloc's per-thread cache, so every call locks an arena.
  private static void allocate(Unsafe memory) {
    long[] blocks = new long[64];
    for (int turn = 0; ; turn = (turn + 1) % 1009) {
      int slot = turn % blocks.length;
      memory.freeMemory(blocks[slot]);
      blocks[slot] = memory.allocateMemory(2048 + 32 * turn);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Field field = Unsafe.class.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    Unsafe memory = (Unsafe) field.get(null);
    for (int i = 0; i < ALLOCATORS; i++) {
      Thread allocator = new Thread(() -> allocate(memory));
      allocator.setDaemon(true);
      allocator.start();
    }
    for (int i = 0; i < CHILDREN; i++) {
      int status = new ProcessBuilder("/bin/true").start().waitFor();
      if (status != 0) throw new IllegalStateException("child " + i + " ended with " + status);
    }
  }
}
