package shop;

import java.util.concurrent.CountDownLatch;

public class Till {
    static volatile boolean paid;

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            deadlock();
        }
        Thread payer = new Thread(() -> paid = true);
        payer.start();
        payer.join(1500);
        System.exit(paid ? 0 : 1);
    }

    static void deadlock() throws Exception {
        Object drawer = new Object(), ledger = new Object();
        CountDownLatch both = new CountDownLatch(2);
        new Thread(() -> lock(drawer, ledger, both), "other").start();
        lock(ledger, drawer, both);
    }

    static void lock(Object first, Object second, CountDownLatch both) {
        synchronized (first) {
            for (both.countDown(); both.getCount() > 0; ) Thread.yield();
            synchronized (second) { paid = true; }
        }
    }
}
