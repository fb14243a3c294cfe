import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** A source whose one reader makes its own events, on the task thread. */
abstract class Input<T> implements Source<T, Input.Cursor, Input.Cursor> {
    private static final long serialVersionUID = 1;

    /** The index of the next event. It is checkpointed, but no job is ever restored. */
    record Cursor(long next) implements SourceSplit {
        @Override public String splitId() { return "events"; }
    }

    abstract static class Reader<T> implements SourceReader<T, Cursor> {
        private final Run run = Run.current;
        final long n = run.n;
        long next;

        /** Starts the clock. */
        final void begin() {
            if (!Peer.WORKLOAD.equals("startup")) {
                System.gc(); // Off the clock: drop earlier jobs' garbage, tenure prefilled state.
            }
            run.start();
        }

        @Override public List<Cursor> snapshotState(long id) { return List.of(new Cursor(next)); }
        @Override public CompletableFuture<Void> isAvailable() {
            return CompletableFuture.completedFuture(null);
        }
        @Override public void start() {}
        @Override public void addSplits(List<Cursor> splits) {}
        @Override public void notifyNoMoreSplits() {}
        @Override public void close() {}
    }

    /** The only reader makes its own events, so there is nothing to assign. */
    private static final class Enumerator implements SplitEnumerator<Cursor, Cursor> {
        @Override public Cursor snapshotState(long id) { return new Cursor(0); }
        @Override public void start() {}
        @Override public void handleSplitRequest(int subtask, String host) {}
        @Override public void addSplitsBack(List<Cursor> splits, int subtask) {}
        @Override public void addReader(int subtask) {}
        @Override public void close() {}
    }

    private static final class CursorSerializer implements SimpleVersionedSerializer<Cursor> {
        @Override public int getVersion() { return 1; }
        @Override public byte[] serialize(Cursor cursor) {
            return ByteBuffer.allocate(Long.BYTES).putLong(cursor.next()).array();
        }
        @Override public Cursor deserialize(int version, byte[] bytes) {
            return new Cursor(ByteBuffer.wrap(bytes).getLong());
        }
    }

    @Override public Boundedness getBoundedness() { return Boundedness.BOUNDED; }
    @Override public SplitEnumerator<Cursor, Cursor> createEnumerator(
            SplitEnumeratorContext<Cursor> context) {
        return new Enumerator();
    }
    @Override public SplitEnumerator<Cursor, Cursor> restoreEnumerator(
            SplitEnumeratorContext<Cursor> context, Cursor state) {
        throw new UnsupportedOperationException("a benchmark run must not restart");
    }
    @Override public SimpleVersionedSerializer<Cursor> getSplitSerializer() {
        return new CursorSerializer();
    }
    @Override public SimpleVersionedSerializer<Cursor> getEnumeratorCheckpointSerializer() {
        return new CursorSerializer();
    }
}
