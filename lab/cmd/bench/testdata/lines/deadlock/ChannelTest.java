import org.junit.jupiter.api.Test;

class ChannelTest {
    @Test void closesWhileSending() throws Exception {
        Channel channel = new Channel();
        Thread sender = new Thread(channel::send);
        sender.start();
        Thread.sleep(30);
        channel.close();
        sender.join();
    }
}
