import java.util.*;
import java.util.concurrent.*;

/** Collects lines, and writes them every 20 ms. */
public class Batcher implements AutoCloseable {
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    private final BlockingQueue<String> pending = new LinkedBlockingQueue<>();
    public final BlockingQueue<List<String>> written = new LinkedBlockingQueue<>();

    public Batcher() {
        timer.scheduleWithFixedDelay(this::flush, 20, 20, TimeUnit.MILLISECONDS);
    }

    public void add(String line) { pending.add(line); }

    private void flush() {
        List<String> batch = new ArrayList<>();
        if (pending.drainTo(batch) > 0) {
            written.add(batch);
        }
    }

    @Override public void close() { timer.shutdownNow(); }
}
