import java.util.List;
import java.util.concurrent.*;

/** Fetches in the background, and tells a listener. */
public class Downloads implements AutoCloseable {
    private final ExecutorService pool = Executors.newFixedThreadPool(2);
    public final List<String> finished = new CopyOnWriteArrayList<>();

    public Future<Integer> fetch(String name) {
        FutureTask<Integer> task = new FutureTask<>(name::length) {
            @Override protected void done() {
                finished.add(name);
            }
        };
        pool.execute(task);
        return task;
    }

    @Override public void close() { pool.shutdown(); }
}
