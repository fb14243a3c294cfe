import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * {@code Verify BROKERS TOPIC RECORDS} creates an output topic and follows its committed rows.
 *
 * <p>It prints {@code ready EXPECTED_ROWS}, then {@code rows COUNT} as rows arrive. A line on its
 * input marks the end of the topic: it answers {@code marked}, and prints {@code new} at the first
 * row beyond the mark. When its input closes it reads what is left, and fails unless the count and
 * the checksum are the generator's.
 */
public final class Verify {
    /** The count and an order-independent checksum of some rows. */
    private static final class Rows {
        long count;
        long checksum;

        void add(String key, String value) {
            long hash = 0;
            for (char c : (key + " " + value).toCharArray()) {
                hash = Job.splitmix64(hash + c);
            }
            count++;
            checksum += hash;
        }

        @Override
        public String toString() {
            return String.format("%d rows with checksum %016x", count, checksum);
        }
    }

    private static volatile Map<TopicPartition, Long> mark;

    private static Rows expected(long n) {
        var rows = new Rows();
        var counts = new int[Job.USERS];
        for (long i = 0; i < n; ) {
            long start = Job.at(i) - Job.at(i) % Job.WINDOW_MS;
            Arrays.fill(counts, 0);
            for (; i < n && Job.at(i) < start + Job.WINDOW_MS; i++) {
                counts[Job.user(i)]++;
            }
            for (int user = 0; user < Job.USERS; user++) {
                if (counts[user] > 0) {
                    rows.add("u" + user, start + ",u" + user + "," + counts[user]);
                }
            }
        }
        return rows;
    }

    private static KafkaConsumer<String, String> consumer(String brokers, String isolation) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", brokers,
                "isolation.level", isolation,
                "auto.offset.reset", "earliest",
                "max.poll.records", 100_000,
                // Bounds how late a commit is seen.
                "fetch.max.wait.ms", 50);
        return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }

    private static void poll(KafkaConsumer<String, String> consumer, Rows seen) {
        var records = consumer.poll(Duration.ofMillis(100));
        for (var row : records) {
            seen.add(row.key(), row.value());
            var ends = mark;
            if (ends != null
                    && row.offset() >= ends.get(new TopicPartition(row.topic(), row.partition()))) {
                mark = null;
                System.out.println("new");
            }
        }
        if (!records.isEmpty()) {
            System.out.println("rows " + seen.count);
        }
    }

    public static void main(String[] args) throws Exception {
        String brokers = args[0], topic = args[1];
        try (var admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
            Job.createTopic(admin, topic);
        }
        Rows expected = expected(Long.parseLong(args[2])), seen = new Rows();
        List<TopicPartition> partitions =
                IntStream.range(0, Job.PARTITIONS).mapToObj(p -> new TopicPartition(topic, p)).toList();
        var committed = consumer(brokers, "read_committed");
        committed.assign(partitions);
        partitions.forEach(committed::position);
        var uncommitted = consumer(brokers, "read_uncommitted");
        uncommitted.assign(partitions);
        // Connects now, so that a mark is quick.
        uncommitted.endOffsets(partitions);

        var input = CompletableFuture.runAsync(() -> {
            for (var lines = new Scanner(System.in); lines.hasNextLine(); lines.nextLine()) {
                mark = uncommitted.endOffsets(partitions);
                System.out.println("marked");
            }
        });
        System.out.println("ready " + expected.count);
        while (!input.isDone()) {
            poll(committed, seen);
        }
        input.get();
        // Duplicates may follow the last expected row.
        for (var end : committed.endOffsets(partitions).entrySet()) {
            while (committed.position(end.getKey()) < end.getValue()) {
                poll(committed, seen);
            }
        }
        if (seen.count != expected.count || seen.checksum != expected.checksum) {
            System.err.println(topic + " has " + seen + ", but should have " + expected);
            System.exit(1);
        }
    }
}
