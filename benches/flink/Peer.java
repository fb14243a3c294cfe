import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import java.util.function.ToDoubleFunction;

/** Entry point: measures one workload in this JVM and prints one JSON object. */
public final class Peer {
    // Set by run.py. They are static finals so that the JIT treats them as constants.
    static final String WORKLOAD = System.getProperty("peer.workload");
    static final long N = Long.getLong("peer.n");
    static final long KEYS = Long.getLong("peer.keys");
    static final int RUNS = Integer.getInteger("peer.runs");
    static final long INTERVAL_MS = Long.getLong("peer.interval");

    private static final StringJoiner JSON = new StringJoiner(",", "{", "}");

    public static void main(String[] args) {
        try {
            switch (WORKLOAD) {
                case "mailbox" -> Mailboxes.throughput();
                case "timer-lateness" -> Mailboxes.timerLateness();
                default -> onCluster();
            }
        } catch (Throwable t) {
            t.printStackTrace();
            System.exit(1);
        }
        System.out.println(JSON);
        System.exit(0);
    }

    private static void onCluster() throws Exception {
        try (Cluster cluster = Cluster.launch()) {
            switch (WORKLOAD) {
                case "startup" -> startup(cluster);
                case "checkpoint", "struct-state" -> checkpointThroughput(cluster);
                case "large-state" -> largeState(cluster);
                case "checkpoint-gap" -> checkpointGap(cluster);
                default -> throughput(cluster);
            }
        }
    }

    private static void throughput(Cluster cluster) throws Exception {
        // Twice, so that the paths taken only at the end of input are compiled in too.
        cluster.run(N / 4, 0);
        cluster.run(N / 4, 0);
        Run run = median(() -> cluster.run(N, 0), Run::seconds);
        put("seconds", run.seconds());
        put("events_per_s", run.rate());
        put("ns_per_event", 1e9 * run.seconds() / N);
        put(run.checksum);
    }

    private static void checkpointThroughput(Cluster cluster) throws Exception {
        cluster.run(N / 4, INTERVAL_MS);
        Run without = median(() -> cluster.run(N, 0), Run::seconds);
        Run with = median(() -> cluster.run(N, INTERVAL_MS), Run::seconds);
        with.checksum.mustEqual(without.checksum);
        put("events_per_s_without", without.rate());
        put("events_per_s_with", with.rate());
        put("ns_per_event", 1e9 * with.seconds() / N);
        putCheckpoints("", with);
        put(with.checksum);
    }

    /** No warm-up run: filling the state takes long enough to compile everything. */
    private static void largeState(Cluster cluster) throws Exception {
        Run run = median(() -> cluster.run(N, INTERVAL_MS), Run::seconds);
        put("events_per_s_with", run.rate());
        put("ns_per_event", 1e9 * run.seconds() / N);
        putCheckpoints("", run);
        put(run.checksum);
    }

    private static void checkpointGap(Cluster cluster) throws Exception {
        cluster.run(N / 4, INTERVAL_MS);
        Run run = median(() -> cluster.run(N, INTERVAL_MS), r -> r.maxGapNanos);
        put("max_gap_ms", run.maxGapNanos / 1e6);
        put("gap_pass_events_per_s", run.rate());
        putCheckpoints("gap_pass_", run);
        put(run.checksum);
    }

    private static void putCheckpoints(String prefix, Run run) {
        put(prefix + "checkpoints", run.checkpoints.size());
        if (!run.checkpoints.isEmpty()) {
            put(prefix + "checkpoint_ms", run.checkpointMedian(Run.Checkpoint::millis));
            put(prefix + "checkpoint_sync_ms", run.checkpointMedian(Run.Checkpoint::syncMillis));
            put(prefix + "checkpoint_bytes", run.checkpointMedian(Run.Checkpoint::bytes));
        }
    }

    private static void startup(Cluster cluster) throws Exception {
        Run run = cluster.run(N, 0);
        put("first_result_epoch_us", run.firstResultMicros);
        put(run.checksum);
    }

    /** Measures RUNS times, requires one checksum of them all, and returns the median run. */
    static Run median(Callable<Run> measure, ToDoubleFunction<Run> by) throws Exception {
        List<Run> runs = new ArrayList<>();
        for (int i = 0; i < RUNS; i++) {
            runs.add(measure.call());
            runs.get(i).checksum.mustEqual(runs.get(0).checksum);
        }
        runs.sort(Comparator.comparingDouble(by));
        return runs.get((RUNS - 1) / 2);
    }

    /** Nearest-rank percentile. */
    static long percentile(long[] samples, int percent) {
        long[] sorted = samples.clone();
        Arrays.sort(sorted);
        return sorted[(int) (((long) sorted.length * percent + 99) / 100) - 1];
    }

    static long epochMicros() {
        return ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    }

    static void put(String name, long value) {
        JSON.add("\"" + name + "\":" + value);
    }

    static void put(String name, double value) {
        JSON.add(String.format(Locale.ROOT, "\"%s\":%.3f", name, value));
    }

    static void put(Checksum checksum) {
        put("outputs", checksum.count);
        JSON.add(String.format("\"checksum\":\"%016x\"", checksum.sum));
    }
}
