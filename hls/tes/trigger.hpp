// The front of an array's core: triggers each channel with no dead time, and sums its records' blocks.
//
// In:   a code a beat, channel after channel. TLAST is not needed; one that comes before a frame's
//       last channel is counted, and the frame is filled out so that the next starts at channel 0.
//       Also each load's channel and settings. No code is taken until every channel has had them.
// Out:  the blocks of each record; and when it closes, its room and its header.
// Rate: a code a clock. Cost: a RAM of CHANNELS x HISTORY codes, and 650 bits a channel.
// C:    CHANNELS; PRESAMPLES of a record; HISTORY, 2 more than the longest delay; OFFSET, 0x8000 for
//       signed codes; what `cut` needs.
#ifndef PG_TES_TRIGGER_HPP
#define PG_TES_TRIGGER_HPP
#include "cutter.hpp"
#include "detector.hpp"

namespace pg {
namespace tes {

// A value that is read and written once a frame. With many channels no write is still in flight.
template <class T, int Channels, bool Many = (Channels >= 16), bool Wide = (T::width > 64)>
struct per_channel : ram<T, Channels, 15> {};
template <class T, int Channels>
struct per_channel<T, Channels, false, false> : forwarding_ram<T, Channels> {};
// The open flow forwards at most 64 bits.
template <class T, int Channels> struct per_channel<T, Channels, false, true> {
  per_channel<ap_uint<T::width - 48>, Channels> high;
  per_channel<ap_uint<48>, Channels> low;
  T read(unsigned at) const {
#pragma HLS INLINE
    return concat(high.read(at), low.read(at));
  }
  void write(unsigned at, T value) {
#pragma HLS INLINE
    high.write(at, value >> 48);
    low.write(at, value);
  }
};

template <class C> struct trigger {
  static_assert(C::CHANNELS >= 1 && C::CHANNELS < 1024, "an array has 1 to 1023 channels");
  static const int DEPTH = C::CHANNELS * C::HISTORY;
  static const int LEAST_WAIT = 2;  // frames between triggers; `pending_pulses` looks so far ahead
  typedef ap_uint<32> count_t;
  typedef ap_uint<channel_settings::frames_t::width + 2> waited_t;  // it stops at its top bit
  typedef ap_uint<9> patience_t;  // from 256 at each change of the code; at 0 the channel is stuck
  typedef pending_pulses<C> pending_t;
  template <class T> using each = per_channel<T, C::CHANNELS>;

  // What one code has shown.
  struct sensed {
    bool live, wanted, automatic;
  };

  ram<channel_settings::digitizer_t, C::CHANNELS> digitizers;
  ram<channel_settings::trigger_t, C::CHANNELS> triggers;
  ram<channel_settings::frames_t, C::CHANNELS> auto_frames;
  channel_settings arriving = {0, 0, 0};
  cycle<SETTING_WORDS> setting_word;
  cycle<C::CHANNELS> first_loads;

  ram<code_t, DEPTH> history;
  each<detector::average_t> fast, slow;
  each<detector::course_t> courses;
  each<code_t> last_codes;
  each<patience_t> patiences;
  each<waited_t> waits;
  each<typename pending_t::state_t> pending;
  each<sum_t> pre_sums, post_sums;
  each<age::state_t> record_ages, pulse_ages;
  each<tally::span_t> spans;
  ram<ap_uint<gap_t::width + 1>, C::CHANNELS> openings;  // the open record's gap, and if it is noise
  each<count_t> records, missed, live;

  cycle<C::CHANNELS> channel;
  cycle<DEPTH> newest;
  header::note_t frame = 0;
  bool ready = false, first_frame = true, history_full = false, filling = false;
  count_t taken = 0, all_records = 0, misframed = 0;
  count_t shown_records = 0, shown_missed = 0, shown_live = 0;
  channel_t fetched = 0, shown = 0;
  cycle<32> settling;

  bool step(hls::stream<sample_t>& samples, hls::stream<bank_t>& loads,
            hls::stream<load_word_t>& settings, hls::stream<block_pair::beat_t>& blocks,
            hls::stream<room::beat_t>& rooms, hls::stream<header::beat_t>& headers,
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
      code_t code = code_of(beat), delayed = 0;
      const unsigned own = channel.index;
      const channel_settings set = settings_of(own);
      const sensed found = sense(own, set, first_frame, filling, code);
      if (history_full) delayed = history.read(newest.index);
      history.write(newest.index, code);
      tally so_far = tally_of(own, first_frame);
      so_far.take(delayed, set.negative());
      const bool starts = record(own, set, first_frame, found, so_far, blocks, rooms, headers);
      keep(own, so_far);
      records.write(at, own_records += starts);
      missed.write(at, own_missed += found.wanted && !starts);
      live.write(at, own_live += found.live);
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
  // Every state starts as zeros. A lone channel's is in registers, which a reset clears.
  template <class Ram>
  static auto stored(const Ram& states, unsigned at, bool first) -> decltype(states.read(at)) {
#pragma HLS INLINE
    auto state = states.read(at);
    if (first && (C::CHANNELS > 1 || !in_hardware)) state = 0;
    return state;
  }
  tally tally_of(unsigned at, bool first) const {
#pragma HLS INLINE
    return tally(stored(pre_sums, at, first), stored(post_sums, at, first),
                 age{stored(record_ages, at, first)}, age{stored(pulse_ages, at, first)},
                 stored(spans, at, first));
  }
  void keep(unsigned at, const tally& so_far) {
#pragma HLS INLINE
    pre_sums.write(at, so_far.pre);
    post_sums.write(at, so_far.post);
    record_ages.write(at, so_far.opened.bits);
    pulse_ages.write(at, so_far.last_pulse.bits);
    spans.write(at, so_far.span());
  }

  // Gives one channel's triggers their next code.
  sensed sense(unsigned at, const channel_settings& set, bool first, bool lacking, code_t& code) {
#pragma HLS INLINE
    const code_t last = stored(last_codes, at, first);
    const bool changed = !first & !lacking & (code != last);
    if (lacking) code = last;  // a channel that a frame lacks stays where it was
    last_codes.write(at, code);
    const patience_t patience = stored(patiences, at, first);
    const bool stirring = patience[8];
    patiences.write(at, changed ? patience_t(256) : apart(patience_t(patience + stirring)));

    detector watch =
        detector::unpack(stored(fast, at, first), stored(slow, at, first), stored(courses, at, first));
    bool edge_fires, level_fires;
    watch.take(code, first, set, edge_fires, level_fires);
    fast.write(at, watch.fast);
    slow.write(at, watch.slow);
    courses.write(at, watch.course());

    // Beside the edge trigger, the level trigger would fire again on the same pulse.
    const waited_t waited = stored(waits, at, first);
    const bool eager = apart(ap_uint<1>(history_full & (set.on_edge() ? edge_fires : level_fires)));
    const bool patient = apart(ap_uint<1>(history_full & level_fires));
    const bool timed = apart(ap_uint<1>(history_full & (set.auto_frames != 0)));
    const bool fires = (eager & (waited >= LEAST_WAIT)) | (patient & (waited >= C::SAMPLES - 1));
    const bool due = timed & (waited >= apart(waited_t(set.auto_frames + (C::SAMPLES - 2))));
    waits.write(at, fires | due ? waited_t(0) : apart(waited_t(waited + !waited[waited_t::width - 1])));
    return {history_full && stirring, fires || due, !fires};
  }

  // Sends what ends with this frame, and notes a new trigger. False if there is none, or no room.
  bool record(channel_t at, const channel_settings& set, bool first, sensed found, tally& so_far,
              hls::stream<block_pair::beat_t>& blocks, hls::stream<room::beat_t>& rooms,
              hls::stream<header::beat_t>& headers) {
#pragma HLS INLINE
    pending_t next(stored(pending, at, first));
    const cut<C> ending(so_far, next, frame);
    if (ending.ends_pre || ending.ends_post) blocks.write(ending.blocks(at, so_far));
    if (ending.closes) {
      const ap_uint<gap_t::width + 1> opening = openings.read(at);
      const flags_t flags = so_far.codes.flags(set.low_rail(), set.high_rail(), set.flat_span());
      const header::note_t triggered = frame - ending.position - (C::HISTORY - C::PRESAMPLES);
      rooms.write(room::pack(opening >> 1, ending.seen()));
      headers.write(header::pack(flags | int(opening[0]) << AUTO, set.negative(), at, triggered));
    }
    if (ending.hands_over) openings.write(at, concat(ending.gap(so_far), ap_uint<1>(next.automatic())));
    ending.restart(so_far, next.automatic());

    const bool starts = found.wanted && !next.full();
    const length_t delay = set.delay() > C::HISTORY - 2 ? length_t(C::HISTORY - 2) : set.delay();
    next.advance(frame, starts, frame + (C::HISTORY + C::SPLIT_AT - 1) - delay, found.automatic);
    pending.write(at, next.pack());
#ifdef PG_NATIVE
    calm[at] = cut<C>::next_in(so_far, next, frame);
#endif
    return starts;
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
  // The emulator takes a frame's channels side by side, and then the few in which something ends.
  int calm[C::CHANNELS];

  int plain_steps() const {
    return history_full && !filling ? C::CHANNELS - 1 - channel.index.to_int() : 0;
  }
  static bool is_plain(const sample_t& beat) { return !beat.last; }
  void plain_run(const sample_t* beats, int count, hls::stream<bank_t>&, hls::stream<load_word_t>&,
                 hls::stream<block_pair::beat_t>& blocks, hls::stream<room::beat_t>& rooms,
                 hls::stream<header::beat_t>& headers) {
    enum { ENDS = 1, WANTED = 2, AUTOMATIC = 4 };
    const int first = channel.index, latest = newest.index;
    unsigned char events[C::CHANNELS + 8];
    code_t codes[C::CHANNELS];  // in the masked loop they would be gathered one by one
    for (int i = 0; i < count; ++i) codes[i] = code_of(beats[i]);
    for (int i = 0; i < count; i += 16) __builtin_prefetch(history.cells + (latest + C::CHANNELS + i) % DEPTH);
#pragma clang loop vectorize(assume_safety) interleave_count(1) vectorize_width(16) vectorize_predicate(enable)
    for (int i = 0; i < count; ++i) {
      const unsigned at = first + i;
      code_t code = codes[i];
      const channel_settings set = settings_of(at);
      const sensed found = sense(at, set, false, false, code);
      tally so_far = tally_of(at, false);
      so_far.take(history.cells[latest + i], set.negative());
      history.cells[latest + i] = code;
      keep(at, so_far);
      live.write(at, live.read(at) + found.live);
      events[i] = (--calm[at] == 0) * ENDS | found.wanted * (WANTED | found.automatic * AUTOMATIC);
    }
    __builtin_memset(events + count, 0, 8);
    for (int group = 0; group < count; group += 8) {
      unsigned long long eight;
      __builtin_memcpy(&eight, events + group, 8);
      while (eight) {
        const int place = __builtin_ctzll(eight) / 8, event = events[group + place];
        const unsigned at = first + group + place;
        eight &= ~(0xffULL << 8 * place);
        const sensed found = {true, bool(event & WANTED), bool(event & AUTOMATIC)};
        tally so_far = tally_of(at, false);
        const bool starts = record(at, settings_of(at), false, found, so_far, blocks, rooms, headers);
        keep(at, so_far);
        if (!found.wanted) continue;
        records.write(at, records.read(at) + starts);
        missed.write(at, missed.read(at) + !starts);
        all_records += starts;
      }
    }
    taken += count;
    skip(channel, count);
    skip(newest, count);
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
