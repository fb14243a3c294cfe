import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.serialization.LongSerializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.internals.DefaultKafkaClientSupplier;
import org.apache.kafka.streams.state.Stores;

/** {@code Streams BROKERS APP_ID FROM TO STATE_DIR} runs the job on Kafka Streams until killed. */
public final class Streams {
    private static final JsonFactory JSON = new JsonFactory();

    /** Reads the whole object, but decodes only the field that the job needs. */
    private static Long parseAt(String topic, byte[] json) {
        try (JsonParser parser = JSON.createParser(json)) {
            Long at = null;
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                if (field.equals("at")) {
                    at = parser.getLongValue();
                } else {
                    parser.skipChildren();
                }
            }
            return at;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Topology topology(String from, String to) {
        Duration window = Duration.ofMillis(Job.WINDOW_MS), grace = Duration.ofMillis(Job.GRACE_MS);
        var at = Serdes.<Long>serdeFrom(new LongSerializer(), Streams::parseAt);
        var input = Consumed.with(Serdes.String(), at)
                .withTimestampExtractor((record, partitionTime) -> (Long) record.value());
        var store = Stores.inMemoryWindowStore("counts", window.plus(grace), window, false);
        var builder = new StreamsBuilder();
        builder.stream(from, input)
                .groupByKey()
                .windowedBy(TimeWindows.ofSizeAndGrace(window, grace))
                .emitStrategy(EmitStrategy.onWindowClose())
                .count(Materialized.as(store))
                .toStream()
                .map((k, n) -> KeyValue.pair(k.key(), k.window().start() + "," + k.key() + "," + n))
                .to(to, Produced.with(Serdes.String(), Serdes.String()));
        return builder.build();
    }

    public static void main(String[] args) {
        String app = args[1];
        var config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("application.id", app);
        config.put("state.dir", args[4]);
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("commit.interval.ms", 1000);
        config.put("num.stream.threads", 1);
        // The changelog is dated by `at`, which is long past, and the broker must not expire it.
        config.put("windowstore.changelog.additional.retention.ms", Duration.ofDays(36_500).toMillis());

        config.put("statestore.cache.max.bytes", 64 << 20);
        config.put("max.poll.records", 10_000);
        config.put("buffered.records.per.partition", 100_000);
        config.put("max.partition.fetch.bytes", 4 << 20);
        config.put("compression.type", "lz4");
        config.put("batch.size", 256 << 10);
        // By default a record looks for closed windows only if none has for a second, and no
        // record follows the closing ones.
        config.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0);

        // A restart takes the killed member's place without waiting for its session to end.
        config.put("main.consumer.group.instance.id", "only");
        var clients = new DefaultKafkaClientSupplier() {
            // With no store on disk, each process would have a new transactional id, and would
            // have to wait for the killed one's open transaction to time out.
            @Override
            public Producer<byte[], byte[]> getProducer(Map<String, Object> producerConfig) {
                var fixed = new HashMap<>(producerConfig);
                fixed.put("transactional.id", app);
                return super.getProducer(fixed);
            }
        };
        new KafkaStreams(topology(args[2], args[3]), config, clients).start();
    }
}
