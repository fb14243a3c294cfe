import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;

/**
 * {@code Load BROKERS TOPIC RECORDS} creates and fills the input topic. It prints the number of
 * records and the sum of their amounts, closing records included.
 */
public final class Load {
    private static final int CLOSING_PER_PARTITION = 3;

    private final KafkaProducer<String, String> producer;
    private final String topic;
    private long records;
    private long amounts;

    private Load(KafkaProducer<String, String> producer, String topic) {
        this.producer = producer;
        this.topic = topic;
    }

    private void send(String user, long at, int item, int amount) {
        String json = "{\"user\":\"" + user + "\",\"at\":" + at
                + ",\"page\":\"/item/" + item + "\",\"amount\":" + amount + "}";
        producer.send(new ProducerRecord<>(topic, user, json), (metadata, error) -> {
            if (error != null) {
                error.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        });
        records++;
        amounts += amount;
    }

    /** A user with no other records, whom the default partitioner sends to this partition. */
    private static String closingUser(int partition) {
        for (int id = Job.USERS; ; id++) {
            String user = "u" + id;
            int hash = Utils.toPositive(Utils.murmur2(user.getBytes(UTF_8)));
            if (hash % Job.PARTITIONS == partition) {
                return user;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        String brokers = args[0], topic = args[1];
        long n = Long.parseLong(args[2]);
        try (var admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
            Job.createTopic(admin, topic);
        }
        // Batches are always full, so that their size does not depend on the machine's speed.
        Map<String, Object> config = Map.of(
                "bootstrap.servers", brokers,
                "compression.type", "lz4",
                "batch.size", 64 << 10,
                "linger.ms", 10_000,
                // A new partition may refuse the first batch, which must not be overtaken.
                "max.in.flight.requests.per.connection", 1);
        var text = new StringSerializer();
        var load = new Load(new KafkaProducer<>(config, text, text), topic);
        for (long i = 0; i < n; i++) {
            load.send("u" + Job.user(i), Job.at(i), Job.item(i), Job.amount(i));
        }
        for (int partition = 0; partition < Job.PARTITIONS; partition++) {
            for (int i = 0; i < CLOSING_PER_PARTITION; i++) {
                load.send(closingUser(partition), Job.at(n) + 3_600_000 + i, 0, 0);
            }
        }
        load.producer.close();
        System.out.println(load.records + " " + load.amounts);
    }
}
