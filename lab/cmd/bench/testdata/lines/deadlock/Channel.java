/** Sends under the state's lock and then the socket's. */
public class Channel {
    private final Object state = new Object();
    private final Object socket = new Object();
    private boolean open = true;
    private int sent;

    public void send() {
        synchronized (state) {
            synchronized (socket) {
                sent += open ? 1 : 0;
            }
        }
    }

    public void close() {
        synchronized (socket) {
            synchronized (state) {
                open = false;
            }
        }
    }
}
