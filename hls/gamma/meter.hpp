// A linear pulse processor: the energy and weight of every pulse that has calm samples around it.
//
// A hit after C::before calm samples opens a window. Anything may happen in its first C::rise
// samples, and its last C::after must be calm. The energy is the sum of y over the window, plus
// the tail that its last two samples foretell, less the same for the two before it. No test depends
// on the pulse's size, so all energies are lost alike, and one weight makes up for that.
// The same filter on windows with no pulse gives the response: what noise does to a line.
//
// The weight is twice that of a `live_time`, less that of one half as quick. Their lags cancel
// when the rate changes, and a gap between them shows that it changes too fast.
//
// In:   a `probe` for every sample, and a `metering` for every frame.
// Out:  a `tick` for each pulse in range, and for some empty windows; both streams end each frame.
//       At a frame's end, the counters that `judge` and `publisher` take.
// Rate: a sample a clock.
// Cost: four multipliers and two by constants; no RAM.
// C:    before, rise and after; last_tail and earlier_tail, times 2^8; response_bins, and
//       response_period, the samples between empty windows; debt_shift; burst_shift.
#ifndef PG_GAMMA_METER_HPP
#define PG_GAMMA_METER_HPP
#include "live_time.hpp"

namespace pg {

template <class C> struct meter {
  static const int window = C::rise + C::after;
  static const int live_run = C::before + window;
  static const int block = 1 << C::burst_shift;
  static_assert(C::response_period <= block, "a block must hold whole periods");
  static_assert(C::before >= 1 && C::rise >= 1 && C::after >= 1, "a window has three parts");
  static_assert(C::response_period >= window, "an empty window must close before the next opens");
  typedef ap_uint<bits_for(live_run)> run_t;
  typedef ap_uint<C::burst_shift + 1> hits_t;
  // The area of all pulses so far, times 2^8. It wraps, and a window's share of it does not.
  typedef ap_int<26 + bits_for(window + (C::last_tail + C::earlier_tail) / 128)> area_t;

  bool first = true;
  metering given = {0, 0};
  ap_int<17> previous_y = 0;
  area_t sum = 0, previous_area = 0;
  run_t calm_run = 0;
  cycle<window> tick_phase;

  run_t remaining = 0;  // of a pulse's window
  bool clipped = false;
  area_t pulse_start = 0, blank_start = 0;

  live_time<C::debt_shift> quick;
  live_time<C::debt_shift + 1> slow;

  ap_uint<C::burst_shift> burst_phase = 0;
  hits_t block_hits = 0, previous_hits = 0;

  count_t samples = 0, followed = 0, live = 0, blind = 0, triggers = 0, hits = 0;
  ap_int<counter_t::width> quick_total = 0, slow_total = 0, overflow = 0;
  counter_t hit_products = 0;

  bool step(hls::stream<probe::beat_t>& in, hls::stream<metering::beat_t>& settings_in,
            hls::stream<tick::beat_t>& pulses, hls::stream<tick::beat_t>& blanks,
            hls::stream<ap_uint<32> >& known_rate_out, hls::stream<count_t>& samples_out,
            hls::stream<count_t>& followed_out, hls::stream<count_t>& live_out,
            hls::stream<count_t>& blind_out, hls::stream<count_t>& triggers_out,
            hls::stream<count_t>& hits_out, hls::stream<counter_t>& hit_products_out,
            hls::stream<counter_t>& quick_out, hls::stream<counter_t>& slow_out,
            hls::stream<counter_t>& overflow_out) {
#pragma HLS INLINE
    if (in.empty() || (first && settings_in.empty())) return false;
    if (first) given = metering::unpack(settings_in.read());
    const probe now = probe::unpack(in.read());
    const bool block_ends = burst_phase == block - 1;
    follow(now, pulses, blanks);
    first = false;
    // The hits of neighbouring blocks are alike only as far as the rate varies.
    if (block_ends || now.last) {
      hits += block_hits;
      if (block_ends) hit_products += block_hits * previous_hits;
      previous_hits = block_hits;
      block_hits = 0;
      burst_phase = 0;
    }

    if (now.last) {
      known_rate_out.write(given.known_rate);
      samples_out.write(samples);
      followed_out.write(followed);
      live_out.write(live);
      blind_out.write(blind);
      triggers_out.write(triggers);
      hits_out.write(hits);
      hit_products_out.write(hit_products);
      quick_out.write(quick_total);
      slow_out.write(slow_total);
      overflow_out.write(overflow);
      restart();
    }
    return true;
  }

  void follow(probe now, hls::stream<tick::beat_t>& pulses, hls::stream<tick::beat_t>& blanks) {
#pragma HLS INLINE
    const bool calm = now.calm & !now.lost, hit = now.hit & !now.lost;
    const bool ready = calm_run >= C::before, is_live = calm & (calm_run >= live_run - 1);
    const bool triggered = hit & ready, idle = remaining == 0;
    const bool spoilt = !calm & (remaining <= C::after), closes = calm & (remaining == 1);
    // Clipping spoils a window, but it shows that the pulse was above full scale.
    const bool too_tall = clipped & !idle & (spoilt | closes);
    // A ragged edge must not open a second window, so no calm counts until the rise is nearly over.
    const bool rising = remaining > C::after + C::before;
    calm_run = choose(calm & !rising, known<run_t>(calm_run + !is_live), run_t(0));
    const run_t left = choose(spoilt | idle, run_t(0), known<run_t>(remaining - 1));
    remaining = choose(triggered, run_t(window - 1), left);
    clipped = now.clipped | (clipped & !triggered);

    sum += shl<8>(now.y);
    const area_t area = sum + now.y * C::last_tail + previous_y * C::earlier_tail;
    const int place = burst_phase & (C::response_period - 1);
    pulse_start = choose(triggered, previous_area, pulse_start);
    if (place == 0) blank_start = previous_area;
    const bool blank = place == window - 1 && previous_hits != 0 && is_live;
    if (closes | blank | too_tall | now.last) {
      const area_t own = area - choose(blank, blank_start, pulse_start);
      close(own, closes & !clipped, blank, too_tall, now.last, pulses, blanks);
    }
    previous_area = area;

    accumulate(samples, 1);
    accumulate(followed, !now.lost);
    accumulate(live, is_live);
    accumulate(triggers, triggered);
    accumulate(block_hits, hit);
    accumulate(burst_phase, 1);
    previous_y = now.y;

    const bool ticks = tick_phase.advance();
    if (ticks) accumulate(blind, quick.blind ? window : 0);
    quick.pass(!now.lost, is_live, ticks);
    slow.pass(!now.lost, is_live, ticks);
  }

  void close(area_t area, bool counted, bool empty, bool too_tall, bool last,
             hls::stream<tick::beat_t>& pulses, hls::stream<tick::beat_t>& blanks) {
#pragma HLS INLINE
    const ap_int<area_t::width - 4> coarse = area >> 4;
    const ap_int<12> energy = saturate<ap_int<12> >(rounded<28>(coarse * given.gain));
    const weight_t weight = shl<1>(quick.weight) - slow.weight;
    const bool in_range = energy < spectrum_bins;
    const tick pulse = {energy < 0 ? 0 : energy.to_int(), weight, counted && in_range, last};
    if (pulse.present | last) pulses.write(pulse.pack());

    // Weighted as the pulses of this moment are, so that a busy spell has its say.
    const weight_t say = saturate<weight_t>(rounded<weight_fraction>(weight * previous_hits));
    const ap_int<13> bin = energy + C::response_bins / 2;
    const tick blank = {bin, say, empty && bin >= 0 && bin < C::response_bins, last};
    if (blank.present | last) blanks.write(blank.pack());

    const weight_t otherwise = too_tall ? 1 << weight_fraction : 0;
    accumulate(quick_total, choose(counted, weight_t(quick.weight), otherwise));
    accumulate(slow_total, choose(counted, weight_t(slow.weight), otherwise));
    accumulate(overflow, choose(counted & !in_range, weight, otherwise));
  }

  // For the emulator: see `glide` in runtime.hpp.
  int plain_steps() const { return first || clipped ? 0 : block - 1 - burst_phase.to_int(); }
  static bool is_plain(probe::beat_t beat) {
    const probe now = probe::unpack(beat);
    return !(now.last | now.lost | now.clipped);
  }
  template <class... Others>
  void plain_step(hls::stream<probe::beat_t>& in, hls::stream<metering::beat_t>&,
                  hls::stream<tick::beat_t>& pulses, hls::stream<tick::beat_t>& blanks,
                  Others&...) {
    const probe now = probe::unpack(in.read());
    clipped = false;
    follow(probe{now.y, now.hit, now.calm, false, false, false}, pulses, blanks);
  }

  void restart() {
#pragma HLS INLINE
    first = true;
    previous_y = 0;
    sum = previous_area = 0;
    calm_run = remaining = 0;
    tick_phase = cycle<window>();
    previous_hits = 0;
    clipped = false;
    quick.restart();
    slow.restart();
    samples = followed = live = blind = triggers = hits = 0;
    quick_total = slow_total = overflow = 0;
    hit_products = 0;
  }
};

}  // namespace pg
#endif
