import static org.junit.jupiter.api.Assertions.assertEquals;
import java.util.List;
import org.junit.jupiter.api.Test;

class DownloadsTest {
    @Test void tellsTheListener() throws Exception {
        try (Downloads downloads = new Downloads()) {
            assertEquals(5, downloads.fetch("a.txt").get());
            assertEquals(List.of("a.txt"), downloads.finished);
        }
    }
}
