import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/** Six of Nexmark's queries, each with operators written for it, and chained like those of Jobs. */
@SuppressWarnings("serial")
public final class Nexmark {
    private static final Duration SLIDE = Duration.ofSeconds(2);
    private static final Duration WINDOW = Duration.ofSeconds(10);
    private static final TypeInformation<Jobs.Row> ROW = Types.POJO(Jobs.Row.class);
    private static final Set<String> STATES = Set.of("or", "id", "ca");

    static DataStream<Jobs.Row> query(StreamExecutionEnvironment env) {
        DataStream<Auctions.Event> events = env.fromSource(
                new Auctions(), WatermarkStrategy.noWatermarks(), "events", Types.POJO(Auctions.Event.class));
        return switch (Peer.WORKLOAD) {
            case "nexmark-q3" -> keyed(events.filter(Nexmark::isLocal), e -> e.person).flatMap(new Sellers());
            case "nexmark-q4" -> {
                var sales = keyed(events.filter(e -> e.kind != Auctions.PERSON), e -> e.auction).process(new Sales());
                yield Jobs.keyed(Jobs.keyed(sales).map(new Mean())).process(new Last());
            }
            case "nexmark-q5" -> {
                var panes = Jobs.keyed(bids(events, (bid, row) -> row.set(bid.auction, 0, 1)))
                        .window(TumblingEventTimeWindows.of(SLIDE))
                        .aggregate(new Jobs.Sum(), new Jobs.WindowResult());
                var counts = Jobs.keyed(panes)
                        .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
                        .aggregate(new Jobs.Sum(), new Jobs.WindowResult());
                yield highest(counts, SLIDE);
            }
            case "nexmark-q7" -> highest(
                    bids(events, (bid, row) -> row.set(bid.auction + (bid.person << 32), bid.time, bid.price)), WINDOW);
            case "nexmark-q8" -> keyed(events.filter(e -> e.kind != Auctions.BID), e -> e.person)
                    .window(TumblingEventTimeWindows.of(WINDOW))
                    .aggregate(new NewSellers(), new NewSeller());
            case "nexmark-q11" -> Jobs.keyed(bids(events, (bid, row) -> row.set(bid.person, 0, 1)))
                    .window(EventTimeSessionWindows.withGap(WINDOW))
                    .aggregate(new Jobs.Sum(), new SessionResult());
            default -> throw new IllegalArgumentException(Peer.WORKLOAD);
        };
    }

    private static <T> KeyedStream<T, Long> keyed(DataStream<T> stream, KeySelector<T, Long> key) {
        return DataStreamUtils.reinterpretAsKeyedStream(stream, key, Types.LONG);
    }

    private interface Projection extends java.io.Serializable {
        Jobs.Row apply(Auctions.Event bid, Jobs.Row reused);
    }

    private static DataStream<Jobs.Row> bids(DataStream<Auctions.Event> events, Projection projection) {
        return events.flatMap(new RichFlatMapFunction<Auctions.Event, Jobs.Row>() {
            private transient Jobs.Row row;

            @Override public void open(OpenContext context) { row = new Jobs.Row(); }

            @Override
            public void flatMap(Auctions.Event event, Collector<Jobs.Row> rows) {
                if (event.kind == Auctions.BID) {
                    rows.collect(projection.apply(event, row));
                }
            }
        });
    }

    private static boolean isLocal(Auctions.Event event) {
        return event.kind == Auctions.AUCTION
                ? event.category == 10
                : event.kind == Auctions.PERSON && STATES.contains(event.state);
    }

    public static final class Seller {
        public String name;
        public String city;
        public String state;
    }

    /** Joins persons to their auctions, whichever comes first. */
    private static final class Sellers extends RichFlatMapFunction<Auctions.Event, Jobs.Row> {
        private transient ValueState<Seller> known;
        private transient ListState<Long> waiting;
        private transient Jobs.Row out;

        @Override
        public void open(OpenContext context) {
            known = getRuntimeContext().getState(new ValueStateDescriptor<>("seller", Seller.class));
            waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Types.LONG));
            out = new Jobs.Row();
        }

        @Override
        public void flatMap(Auctions.Event event, Collector<Jobs.Row> rows) throws Exception {
            if (event.kind == Auctions.AUCTION) {
                Seller seller = known.value();
                if (seller == null) {
                    waiting.add(event.auction);
                } else {
                    rows.collect(row(seller, event.auction));
                }
                return;
            }
            Seller seller = new Seller();
            seller.name = event.name;
            seller.city = event.city;
            seller.state = event.state;
            known.update(seller);
            for (long auction : waiting.get()) {
                rows.collect(row(seller, auction));
            }
            waiting.clear();
        }

        private Jobs.Row row(Seller seller, long auction) {
            return out.set(auction, seller.name.length() + seller.city.length(), seller.state.charAt(0));
        }
    }

    /** Gives each auction's category and winning price when it closes. */
    private static final class Sales extends KeyedProcessFunction<Long, Auctions.Event, Jobs.Row> {
        public static final class Sale {
            public long opens;
            public long expires;
            public long category;
            public long best = -1;

            void bid(long time, long price) {
                if (time >= opens && time <= expires) {
                    best = Math.max(best, price);
                }
            }
        }

        private transient ValueState<Sale> open;
        /** Bids on an auction that is not open. It may still come, until the watermark passes them. */
        private transient ValueState<List<Jobs.Row>> early;
        private transient Jobs.Row out;

        @Override
        public void open(OpenContext context) {
            open = getRuntimeContext().getState(new ValueStateDescriptor<>("open", Sale.class));
            early = getRuntimeContext().getState(new ValueStateDescriptor<>("early", Types.LIST(ROW)));
            out = new Jobs.Row();
        }

        @Override
        public void processElement(Auctions.Event event, Context context, Collector<Jobs.Row> rows) throws Exception {
            Sale sale = open.value();
            if (sale != null) {
                sale.bid(event.time, event.price);
                return;
            }
            List<Jobs.Row> bids = early.value();
            if (event.kind == Auctions.BID) {
                if (bids == null) {
                    early.update(bids = new ArrayList<>());
                    context.timerService().registerEventTimeTimer(event.time);
                }
                bids.add(new Jobs.Row().set(0, event.time, event.price));
                return;
            }
            open.update(sale = new Sale());
            sale.opens = event.time;
            sale.expires = event.expires;
            sale.category = event.category;
            context.timerService().registerEventTimeTimer(event.expires);
            if (bids != null) {
                for (Jobs.Row bid : bids) {
                    sale.bid(bid.time, bid.value);
                }
                early.clear();
            }
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<Jobs.Row> rows) throws Exception {
            Sale sale = open.value();
            if (sale != null && sale.expires == time) {
                open.clear();
                if (sale.best >= 0) {
                    rows.collect(out.set(sale.category, 0, sale.best));
                }
            }
            List<Jobs.Row> bids = sale == null ? early.value() : null;
            if (bids != null) {
                long watermark = context.timerService().currentWatermark();
                bids.removeIf(bid -> bid.time <= watermark);
                if (bids.isEmpty()) {
                    early.clear();
                } else {
                    context.timerService().registerEventTimeTimer(bids.get(0).time);
                }
            }
        }
    }

    /** A running count and mean. */
    private static final class Mean extends RichMapFunction<Jobs.Row, Jobs.Row> {
        private transient ValueState<Jobs.Row> state;
        private transient Jobs.Row out;

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("total", ROW));
            out = new Jobs.Row();
        }

        @Override
        public Jobs.Row map(Jobs.Row sale) throws Exception {
            Jobs.Row total = state.value();
            if (total == null) {
                state.update(total = new Jobs.Row());
            }
            total.set(sale.key, total.time + 1, total.value + sale.value);
            return out.set(sale.key, total.time, Double.doubleToRawLongBits((double) total.value / total.time));
        }
    }

    /** Gives each key's last row at the end of the input. */
    private static final class Last extends KeyedProcessFunction<Long, Jobs.Row, Jobs.Row> {
        private transient ValueState<Jobs.Row> state;

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("last", ROW));
        }

        @Override
        public void processElement(Jobs.Row row, Context context, Collector<Jobs.Row> rows) throws Exception {
            Jobs.Row last = state.value();
            if (last == null) {
                state.update(last = new Jobs.Row());
                context.timerService().registerEventTimeTimer(Long.MAX_VALUE);
            }
            last.set(row.key, row.time, row.value);
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<Jobs.Row> rows) throws Exception {
            rows.collect(state.value());
        }
    }

    /** All the rows that have the highest value of their window. */
    private static DataStream<Jobs.Row> highest(DataStream<Jobs.Row> rows, Duration size) {
        WindowFunction<List<Jobs.Row>, Jobs.Row, Long, TimeWindow> each =
                (key, window, best, out) -> best.iterator().next().forEach(out::collect);
        return keyed(rows, row -> 0L)
                .window(TumblingEventTimeWindows.of(size))
                .aggregate(new Highest(), each, Types.LIST(ROW), ROW);
    }

    private static final class Highest implements AggregateFunction<Jobs.Row, List<Jobs.Row>, List<Jobs.Row>> {
        @Override public List<Jobs.Row> createAccumulator() { return new ArrayList<>(); }
        @Override public List<Jobs.Row> getResult(List<Jobs.Row> best) { return best; }

        @Override
        public List<Jobs.Row> add(Jobs.Row row, List<Jobs.Row> best) {
            if (!best.isEmpty() && row.value > best.get(0).value) {
                best.clear();
            }
            if (best.isEmpty() || row.value == best.get(0).value) {
                best.add(new Jobs.Row().set(row.key, row.time, row.value));
            }
            return best;
        }

        @Override
        public List<Jobs.Row> merge(List<Jobs.Row> best, List<Jobs.Row> other) {
            other.forEach(row -> add(row, best));
            return best;
        }
    }

    public static final class Sighting {
        public String name;
        public boolean sells;
    }

    private static final class NewSellers implements AggregateFunction<Auctions.Event, Sighting, Sighting> {
        @Override public Sighting createAccumulator() { return new Sighting(); }
        @Override public Sighting getResult(Sighting seen) { return seen; }

        @Override
        public Sighting add(Auctions.Event event, Sighting seen) {
            if (event.kind == Auctions.PERSON) {
                seen.name = event.name;
            } else {
                seen.sells = true;
            }
            return seen;
        }

        @Override
        public Sighting merge(Sighting seen, Sighting other) {
            seen.name = seen.name == null ? other.name : seen.name;
            seen.sells |= other.sells;
            return seen;
        }
    }

    private static final class NewSeller implements WindowFunction<Sighting, Jobs.Row, Long, TimeWindow> {
        @Override
        public void apply(Long person, TimeWindow window, Iterable<Sighting> one, Collector<Jobs.Row> rows) {
            Sighting seen = one.iterator().next();
            if (seen.name != null && seen.sells) {
                rows.collect(new Jobs.Row().set(person, window.getStart(), seen.name.length()));
            }
        }
    }

    private static final class SessionResult implements WindowFunction<LongValue, Jobs.Row, Long, TimeWindow> {
        @Override
        public void apply(Long bidder, TimeWindow window, Iterable<LongValue> bids, Collector<Jobs.Row> rows) {
            long length = window.getEnd() - window.getStart();
            rows.collect(new Jobs.Row().set(bidder, window.getEnd(), bids.iterator().next().getValue() + (length << 32)));
        }
    }
}
