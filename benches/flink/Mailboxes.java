import java.lang.reflect.Constructor;
import java.lang.reflect.Proxy;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.streaming.runtime.tasks.StreamTaskActionExecutor;
import org.apache.flink.streaming.runtime.tasks.SystemProcessingTimeService;
import org.apache.flink.streaming.runtime.tasks.mailbox.MailboxDefaultAction;
import org.apache.flink.streaming.runtime.tasks.mailbox.MailboxProcessor;
import org.apache.flink.streaming.runtime.tasks.mailbox.TaskMailboxImpl;
import org.apache.flink.util.function.ThrowingRunnable;

/** Flink's mailbox and timer service without a cluster. The calling thread is the task thread. */
final class Mailboxes {
    /** A task without input: it blocks in the mailbox. */
    private static final MailboxDefaultAction IDLE = controller -> controller.suspendDefaultAction();
    /** A task that always has input, which costs nothing: it takes mail in batches. */
    private static final MailboxDefaultAction BUSY = controller -> {};

    private static MailboxProcessor task(MailboxDefaultAction action) {
        return new MailboxProcessor(
                action, new TaskMailboxImpl(Thread.currentThread()), StreamTaskActionExecutor.IMMEDIATE);
    }

    static void throughput() throws Exception {
        Run idle = warmAndPost(IDLE);
        Run busy = warmAndPost(BUSY);
        idle.checksum.mustEqual(busy.checksum);
        Peer.put("ns_per_event", 1e9 * Math.min(idle.seconds(), busy.seconds()) / Peer.N);
        Peer.put("mails_per_s", Math.max(idle.rate(), busy.rate()));
        Peer.put("mails_per_s_idle_task", idle.rate());
        Peer.put("mails_per_s_busy_task", busy.rate());
        Peer.put(idle.checksum);
    }

    private static Run warmAndPost(MailboxDefaultAction action) throws Exception {
        post(Peer.N / 10 + 1, action);
        post(Peer.N / 10 + 1, action);
        return Peer.median(() -> post(Peer.N, action), Run::seconds);
    }

    private static Run post(long n, MailboxDefaultAction action) throws Exception {
        System.gc();
        Run run = new Run(n);
        long[] counter = new long[33]; // Only the middle is used: no false sharing.
        try (MailboxProcessor task = task(action)) {
            MailboxExecutor executor = task.getMailboxExecutor(0);
            ThrowingRunnable<Exception> increment = () -> {
                if (++counter[16] == n) {
                    run.stop();
                    task.allActionsCompleted();
                }
            };
            Thread producer = new Thread(() -> {
                run.start();
                for (long i = 0; i < n; i++) {
                    executor.execute(increment, "increment");
                }
            }, "producer");
            producer.setUncaughtExceptionHandler((thread, failure) -> task.reportThrowable(failure));
            producer.start();
            task.runMailboxLoop();
            producer.join();
        }
        run.checksum.add(0, 0, counter[16]);
        return run;
    }

    static void timerLateness() throws Exception {
        new TimerChain(50_000, 0).run(); // Warm-up: overdue timers, then timers that sleep.
        new TimerChain(200, 5).run();
        System.gc();
        TimerChain chain = new TimerChain(Math.toIntExact(Peer.N), 5);
        chain.run();
        for (int percent : new int[] {50, 99}) {
            Peer.put("p" + percent + "_us", Peer.percentile(chain.lateMicros, percent));
            Peer.put("wake_p" + percent + "_us", Peer.percentile(chain.wakeMicros, percent));
        }
        Peer.put(chain.checksum);
    }

    /** Evenly spaced timers. As in Flink's operators, each is registered when the last has run. */
    private static final class TimerChain {
        final long[] lateMicros;
        final long[] wakeMicros;
        final Checksum checksum = new Checksum();
        private final long stepMillis;
        private final MailboxProcessor task = task(IDLE);
        private final MailboxExecutor executor = task.getMailboxExecutor(0);
        private final SystemProcessingTimeService service = timerService(task);
        private ScheduledFuture<?> pending;
        private int fired;

        TimerChain(int count, long stepMillis) throws Exception {
            this.lateMicros = new long[count];
            this.wakeMicros = new long[count];
            this.stepMillis = stepMillis;
        }

        void run() throws Exception {
            try (task) {
                register(System.currentTimeMillis() + stepMillis);
                task.runMailboxLoop();
            } finally {
                service.shutdownService();
            }
        }

        private void register(long dueMillis) {
            pending = service.registerTimer(
                    dueMillis, time -> executor.execute(() -> fire(time), "timer"));
        }

        private void fire(long dueMillis) {
            wakeMicros[fired] = -pending.getDelay(TimeUnit.MICROSECONDS);
            lateMicros[fired] = Peer.epochMicros() - dueMillis * 1000;
            checksum.add(fired, 0, 0);
            if (++fired < lateMicros.length) {
                register(dueMillis + stepMillis);
            } else {
                task.allActionsCompleted();
            }
        }
    }

    /** The constructor and the type of its error handler are package-private. */
    private static SystemProcessingTimeService timerService(MailboxProcessor task) throws Exception {
        Class<SystemProcessingTimeService> type = SystemProcessingTimeService.class;
        Class<?> handlerType = Class.forName(type.getName() + "$ExceptionHandler");
        Object handler = Proxy.newProxyInstance(
                type.getClassLoader(), new Class<?>[] {handlerType}, (proxy, method, args) -> {
                    task.reportThrowable((Throwable) args[0]);
                    return null;
                });
        Constructor<SystemProcessingTimeService> constructor = type.getDeclaredConstructor(handlerType);
        constructor.setAccessible(true);
        return constructor.newInstance(handler);
    }
}
