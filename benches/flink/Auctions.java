import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.core.io.InputStatus;

/** Nexmark's events, decoded from the bytes that the README describes. */
final class Auctions extends Input<Auctions.Event> {
    private static final long serialVersionUID = 1;
    private static final byte[] BYTES = load();
    static final byte PERSON = 0;
    static final byte AUCTION = 1;
    static final byte BID = 2;

    /** Any of the three kinds, so that one instance can be reused. A Flink POJO. */
    public static final class Event {
        public byte kind;
        public long time;
        public long person;
        public long auction;
        public long price;
        public long category;
        public long expires;
        public String name;
        public String city;
        public String state;
    }

    private static byte[] load() {
        try {
            return Files.readAllBytes(Path.of(System.getProperty("peer.events")));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static final class Events extends Reader<Event> {
        private final ByteBuffer bytes = ByteBuffer.wrap(BYTES).order(ByteOrder.LITTLE_ENDIAN);
        private final Event event = new Event();

        @Override
        public InputStatus pollNext(ReaderOutput<Event> output) {
            long i = next++;
            if (i >= n) {
                return InputStatus.END_OF_INPUT;
            } else if (i == 0) {
                begin();
            } else if (i % 1000 == 0) {
                output.emitWatermark(new Watermark(event.time - 1));
            }
            event.kind = bytes.get();
            event.time = bytes.getLong();
            event.person = bytes.getLong();
            if (event.kind == BID) {
                event.auction = bytes.getLong();
                event.price = bytes.getLong();
            } else if (event.kind == AUCTION) {
                event.auction = bytes.getLong();
                event.category = bytes.getLong();
                event.expires = bytes.getLong();
            } else {
                event.name = text();
                event.city = text();
                event.state = text();
            }
            output.collect(event, event.time);
            return InputStatus.MORE_AVAILABLE;
        }

        private String text() {
            int length = bytes.get();
            int start = bytes.position();
            bytes.position(start + length);
            return new String(BYTES, start, length, StandardCharsets.UTF_8);
        }
    }

    @Override public SourceReader<Event, Cursor> createReader(SourceReaderContext context) {
        return new Events();
    }
}
