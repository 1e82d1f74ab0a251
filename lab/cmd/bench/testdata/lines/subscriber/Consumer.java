import java.util.List;
import java.util.concurrent.*;

/** Subscribes on a thread of its own. */
public class Consumer {
    public final BlockingQueue<String> received = new LinkedBlockingQueue<>();
    private final CountDownLatch started = new CountDownLatch(1);

    public void start(List<BlockingQueue<String>> topic) throws InterruptedException {
        new Thread(() -> {
            started.countDown();
            topic.add(received);
        }).start();
        started.await();
    }
}
