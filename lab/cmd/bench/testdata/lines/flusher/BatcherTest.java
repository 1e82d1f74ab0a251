import static org.junit.jupiter.api.Assertions.assertEquals;
import java.util.List;
import org.junit.jupiter.api.Test;

class BatcherTest {
    @Test void writesWhatWasAdded() throws Exception {
        try (Batcher batcher = new Batcher()) {
            batcher.add("one");
            Thread.sleep(200);
            assertEquals(List.of("one"), batcher.written.poll());
        }
    }
}
