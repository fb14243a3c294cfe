import java.util.List;
import java.util.Optional;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;

/** The job's constants, and record {@code i} of its input. */
final class Job {
    static final int PARTITIONS = 6;
    static final int USERS = 10_000;
    static final long WINDOW_MS = 60_000;
    static final long GRACE_MS = 1_000;

    private Job() {}

    static long splitmix64(long x) {
        long z = x + 0x9E3779B97F4A7C15L;
        z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
        z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
        return z ^ (z >>> 31);
    }

    static int user(long i) {
        return (int) ((splitmix64(i) >>> 32) % USERS);
    }

    static long at(long i) {
        return 1_700_000_000_000L + i / 10;
    }

    static int item(long i) {
        return (int) ((splitmix64(i) >>> 16 & 0xFFFF) % 1000);
    }

    static int amount(long i) {
        return (int) ((splitmix64(i) & 0xFFFF) % 100);
    }

    static void createTopic(Admin admin, String name) throws Exception {
        var topic = new NewTopic(name, Optional.of(PARTITIONS), Optional.empty());
        admin.createTopics(List.of(topic)).all().get();
    }
}
