// The front of an array's core: triggers each channel, and sums the blocks of its records.
//
// In:   a code a beat, channel after channel. TLAST is not needed; one that comes before a frame's
//       last channel is counted, and the frame is filled out so that the next starts at channel 0.
//       Also each load's channel and first words. No code is taken until every channel has had them.
// Out:  the block sums and a header of each record. A channel's records do not overlap.
// Rate: a code a clock. Cost: a RAM of CHANNELS x HISTORY codes, 400 bits a channel, 1 multiplier.
// C:    CHANNELS; SAMPLES and PRESAMPLES of a record; HISTORY, the longest delay; OFFSET, 0x8000
//       for signed codes; what `add_to_block` needs.
#ifndef PG_TES_TRIGGER_HPP
#define PG_TES_TRIGGER_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

// A value that is read and written once a frame. With many channels no write is still in flight.
template <class T, int Channels, bool Many = (Channels >= 16)> struct per_channel {
  typedef ram<T, Channels, 15> type;
};
template <class T, int Channels> struct per_channel<T, Channels, false> {
  typedef forwarding_ram<T, Channels> type;
};

// One channel's edge and level triggers. The edge is a fast running average less a slow one.
struct detector {
  static const int FRACTION = 12;
  typedef ap_uint<16 + FRACTION> average_t;
  // Kept in two RAMs, so that the comparisons are no part of the averages' feedback loop.
  typedef ap_uint<2 * average_t::width> averages_t;
  typedef ap_uint<2> armed_t;
  average_t fast, slow;
  bool edge_armed, level_armed;

  static detector unpack(averages_t averages, armed_t armed) {
#pragma HLS INLINE
    return {averages >> average_t::width, averages, armed[1], armed[0]};
  }
  averages_t averages() const {
#pragma HLS INLINE
    return concat(fast, slow);
  }
  armed_t armed() const {
#pragma HLS INLINE
    return concat(ap_uint<1>(edge_armed), ap_uint<1>(level_armed));
  }
  static average_t follow(average_t average, code_t code, ap_uint<4> shift) {
#pragma HLS INLINE
    return known<average_t>(average + ((shl<FRACTION>(code) - average) >> shift));
  }

  // A trigger that has fired is armed again once its signal has fallen by the edge's level.
  // The averages start at a channel's first code.
  void take(code_t code, bool first, const channel_settings& set, bool& edge_fires,
            bool& level_fires) {
#pragma HLS INLINE
    fast = follow(fast, code, first ? ap_uint<4>(0) : set.fast_shift());
    slow = follow(slow, code, first ? ap_uint<4>(0) : set.slow_shift());
    const ap_int<average_t::width + 1> edge = set.negative() ? slow - fast : fast - slow;
    const bool steep = edge >= to_signed(shl<FRACTION - 4>(set.edge_level()));
    edge_fires = set.on_edge() && edge_armed && steep;
    edge_armed = edge <= 0 || (edge_armed && !steep);

    const code_t smooth = code_t(fast >> FRACTION) ^ code_t(set.negative() ? 0xffff : 0);
    const bool high = smooth >= set.level();
    level_fires = set.on_level() && level_armed && high;
    level_armed = smooth + code_t(set.edge_level() >> 4) < set.level() || (level_armed && !high);
  }
};

// Where one channel is in its record. What a reload must not change under way is latched here.
struct progress {
  typedef ap_uint<57> state_t;
  channel_settings::frames_t waited;  // live frames since the last record
  length_t position, delay;           // the position is 0 between records
  bool under_way, negative, automatic;

  // Not a function that returns the struct, whose members the compiler would merge into words.
  explicit progress(state_t bits)
      : waited(bits >> 33), position(bits >> 18), delay(bits >> 3), under_way(bits[2]),
        negative(bits[1]), automatic(bits[0]) {
#pragma HLS INLINE
  }
  state_t pack() const {
#pragma HLS INLINE
    const ap_uint<2> modes = concat(ap_uint<1>(negative), ap_uint<1>(automatic));
    return concat(concat(waited, position), concat(delay, concat(ap_uint<1>(under_way), modes)));
  }
};

template <class C> struct trigger {
  static_assert(C::CHANNELS >= 1 && C::CHANNELS < 1024, "an array has 1 to 1023 channels");
  static const int DEPTH = C::CHANNELS * C::HISTORY;
  typedef ap_uint<32> count_t;
  typedef ap_uint<sum_t::width + 32> tally_t;  // the open block's sum, and the record's extremes

  ram<channel_settings::digitizer_t, C::CHANNELS> digitizers;
  ram<channel_settings::trigger_t, C::CHANNELS> triggers;
  ram<channel_settings::frames_t, C::CHANNELS> auto_frames;
  channel_settings arriving = {0, 0, 0};
  cycle<SETTING_WORDS> setting_word;
  cycle<C::CHANNELS> first_loads;

  ram<code_t, DEPTH> history;
  typename per_channel<detector::averages_t, C::CHANNELS>::type averages;
  typename per_channel<detector::armed_t, C::CHANNELS>::type armed;
  typename per_channel<progress::state_t, C::CHANNELS>::type progresses;
  typename per_channel<tally_t, C::CHANNELS>::type tallies;
  typename per_channel<count_t, C::CHANNELS>::type records, missed, live;

  cycle<C::CHANNELS> channel;
  cycle<DEPTH> newest;
  header::note_t frame = 0;
  bool ready = false, first_frame = true, history_full = false, filling = false;
  count_t taken = 0, all_records = 0, misframed = 0;
  count_t shown_records = 0, shown_missed = 0, shown_live = 0;
  channel_t fetched = 0, shown = 0;
  cycle<32> settling;

  bool step(hls::stream<sample_t>& samples, hls::stream<bank_t>& loads,
            hls::stream<load_word_t>& settings,
            hls::stream<block_sum::beat_t>& sums, hls::stream<header::beat_t>& headers,
            channel_t counted_channel, count_t& samples_taken, count_t& records_taken,
            count_t& frames_misframed, channel_t& channels, channel_t& counters_of,
            count_t& channel_records, count_t& channel_missed, count_t& channel_live_frames) {
#pragma HLS INLINE
    const bool takes = ready && !filling && !samples.empty(), moves = takes || filling;
    // With no code to take, the step fetches the counters that the host has asked for.
    const channel_t asked = counted_channel < C::CHANNELS ? counted_channel : channel_t(0);
    const channel_t at = moves ? channel_t(channel.index) : asked;
    const bool counted = !first_frame || at < channel.index;
    count_t own_records = 0, own_missed = 0, own_live = 0;
    if (counted) {
      own_records = records.read(at);
      own_missed = missed.read(at);
      own_live = live.read(at);
    }
    if (moves) {
      sample_t beat;
      beat.data = 0;
      beat.last = 1;
      if (takes) beat = samples.read();
      bool is_live, starts, misses;
      code_t code = code_of(beat);
      const unsigned own = channel.index;
      const channel_settings set = settings_of(own);
      progress now = detect(own, set, first_frame, filling, code, is_live, starts, misses);
      const ap_uint<1> recording = apart(ap_uint<1>(starts | now.under_way));
      if (recording) record(own, newest.index, now, set, sums, headers);
      progresses.write(own, now.pack());
      history.write(newest.index, code);
      records.write(at, own_records += starts);
      missed.write(at, own_missed += misses);
      live.write(at, own_live += is_live);
      taken += takes;
      all_records += starts;

      const bool frame_ends = channel.advance();
      misframed += takes && beat.last && !frame_ends;
      filling = beat.last && !frame_ends;
      if (newest.advance()) history_full = true;
      if (frame_ends) {
        first_frame = false;
        ++frame;
      }
    }
    // The counts come at the pipeline's end, so their channel's number waits for them.
    if (fetched != shown && settling.advance()) shown = fetched;
    if (at == asked) {
      fetched = at;
      if (!in_hardware) shown = at;
      shown_records = own_records;
      shown_missed = own_missed;
      shown_live = own_live;
    }
    const bool told = !settings.empty() && (!setting_word.last() || !loads.empty());
    if (told) adopt(settings.read(), loads);

    samples_taken = taken;
    records_taken = all_records;
    frames_misframed = misframed;
    channels = C::CHANNELS;
    counters_of = shown;
    channel_records = shown_records;
    channel_missed = shown_missed;
    channel_live_frames = shown_live;
    return moves || told;
  }

  static code_t code_of(sample_t beat) {
#pragma HLS INLINE
    return code_t(beat.data) ^ code_t(C::OFFSET);
  }
  channel_settings settings_of(unsigned at) const {
#pragma HLS INLINE
    return {digitizers.read(at), triggers.read(at), auto_frames.read(at)};
  }

  // Gives one channel's triggers their next code, and returns where it is in its record.
  progress detect(unsigned at, const channel_settings& set, bool first, bool lacking, code_t& code,
                  bool& is_live, bool& starts, bool& misses) {
#pragma HLS INLINE
    detector watch = {0, 0, false, false};
    progress::state_t stored = 0;
    // A lone channel's state is in registers, which a reset clears.
    if (!first || (C::CHANNELS == 1 && in_hardware)) {
      watch = detector::unpack(averages.read(at), armed.read(at));
      stored = progresses.read(at);
    }
    progress now(apart(stored));
    // A channel that a frame lacks stays where it was.
    if (lacking && !first) code = watch.fast >> detector::FRACTION;
    bool edge_fires, level_fires;
    watch.take(code, first, set, edge_fires, level_fires);
    averages.write(at, watch.averages());
    armed.write(at, watch.armed());

    // Each test and sum starts from the stored state, so the feedback loop holds one of them.
    typedef channel_settings::frames_t frames_t;
    const bool fires = edge_fires || level_fires;
    const bool due = (set.auto_frames != 0) & (now.waited >= apart(frames_t(set.auto_frames - 1)));
    const frames_t longer = apart(frames_t(now.waited + 1));
    is_live = history_full & !now.under_way;
    starts = is_live & (fires | due);
    misses = !is_live && (set.on_edge() ? edge_fires : level_fires);
    now.waited = starts ? frames_t(0) : is_live ? longer : now.waited;
    if (!now.under_way) {
      now.delay = set.delay();
      now.negative = set.negative();
      now.automatic = !fires;
    }
    return now;
  }

  // Adds a delayed code to a channel's record. `latest` is where its new one goes in the history.
  void record(channel_t at, ap_uint<bits_for(DEPTH - 1)> latest, progress& now,
              const channel_settings& set, hls::stream<block_sum::beat_t>& sums,
              hls::stream<header::beat_t>& headers) {
#pragma HLS INLINE
    typedef ap_int<bits_for(DEPTH) + 1> offset_t;
    const length_t delay = now.delay > C::HISTORY ? length_t(C::HISTORY) : now.delay;
    const offset_t back = latest - offset_t(delay * channel_t(C::CHANNELS));
    const code_t code = history.read(back < 0 ? offset_t(back + DEPTH) : back);
    const bool first = !now.under_way, ends = now.position == C::SAMPLES - 1;
    const tally_t tally = first ? tally_t(0) : tallies.read(at);
    extremes codes;
    codes.least = tally >> 16;
    codes.greatest = tally;
    codes.include(code, first);
    const code_t positive = code ^ code_t(now.negative ? 0xffff : 0);
    const sum_t before = tally >> 32;
    const sum_t sum = add_to_block<C>(before, positive, now.position, at, true, sums);
    tallies.write(at, concat(sum, concat(codes.least, codes.greatest)));
    if (ends) {
      const flags_t flags = codes.flags(set.low_rail(), set.high_rail(), set.flat_span());
      const header::note_t triggered = frame - (delay + (C::SAMPLES - 1 - C::PRESAMPLES));
      headers.write(header::pack(flags | int(now.automatic) << AUTO, now.negative, at, triggered));
    }
    now.position = ends ? length_t(0) : known<length_t>(now.position + 1);
    now.under_way = !ends;
  }

  // A channel's three words take effect together.
  void adopt(load_word_t word, hls::stream<bank_t>& loads) {
#pragma HLS INLINE
    const ap_uint<2> number = setting_word.index;
    if (setting_word.advance()) {
      const channel_t at = loads.read();
      digitizers.write(at, arriving.digitizer);
      triggers.write(at, arriving.trigger);
      auto_frames.write(at, word);
      if (first_loads.advance()) ready = true;
    }
    if (number == 0) arriving.digitizer = word;
    if (number == 1) arriving.trigger = word;
  }

#ifdef PG_NATIVE
  // The emulator takes a frame's channels side by side, and then the few that are in a record.
  int plain_steps() const {
    return history_full && !filling ? C::CHANNELS - 1 - channel.index.to_int() : 0;
  }
  static bool is_plain(const sample_t& beat) { return !beat.last; }
  void plain_run(const sample_t* beats, int count, hls::stream<bank_t>&, hls::stream<load_word_t>&,
                 hls::stream<block_sum::beat_t>& sums, hls::stream<header::beat_t>& headers) {
    const int first = channel.index, latest = newest.index;
    bool recording[C::CHANNELS];
    int started = 0;
#pragma clang loop vectorize(assume_safety) interleave_count(1)
    for (int i = 0; i < count; ++i) {
      const unsigned at = first + i;
      bool is_live, starts, misses;
      code_t code = code_of(beats[i]);
      const progress now = detect(at, settings_of(at), false, false, code, is_live, starts, misses);
      progresses.write(at, now.pack());
      records.write(at, records.read(at) + starts);
      missed.write(at, missed.read(at) + misses);
      live.write(at, live.read(at) + is_live);
      recording[i] = starts | now.under_way;
      started += starts;
    }
    for (int i = 0; i < count; ++i) {
      if (!recording[i]) continue;
      progress now(progresses.read(first + i));
      record(first + i, latest + i, now, settings_of(first + i), sums, headers);
      progresses.write(first + i, now.pack());
    }
    for (int i = 0; i < count; ++i) history.write(latest + i, code_of(beats[i]));
    taken += count;
    all_records += started;
    skip(channel, count);
    skip(newest, count);
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
