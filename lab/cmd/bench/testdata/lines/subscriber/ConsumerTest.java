import static org.junit.jupiter.api.Assertions.assertEquals;
import java.util.List;
import java.util.concurrent.*;
import org.junit.jupiter.api.Test;

class ConsumerTest {
    @Test void getsTheFirstMessage() throws Exception {
        List<BlockingQueue<String>> topic = new CopyOnWriteArrayList<>();
        Consumer consumer = new Consumer();
        consumer.start(topic);
        topic.forEach(queue -> queue.add("hello"));
        assertEquals("hello", consumer.received.poll(500, TimeUnit.MILLISECONDS));
    }
}
