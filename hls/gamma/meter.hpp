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
  static_assert(C::before >= 1 && C::rise >= 1 && C::after >= 1, "a window has three parts");
  static const int sum_bits = 23 + bits_for(window + (C::last_tail + C::earlier_tail) / 128);
  typedef ap_uint<bits_for(live_run)> run_t;
  typedef ap_uint<C::burst_shift + 1> hits_t;

  bool first = true;
  metering given = {0, 0};
  ap_int<17> previous_y = 0, earlier_y = 0;
  run_t calm_run = 0;
  cycle<window> tick_phase;
  ap_uint<bits_for(C::response_period - 1)> response_phase = 0;

  // The open window.
  run_t remaining = 0;
  bool real = false, clipped = false;
  ap_int<17 + bits_for(window)> sum = 0;
  ap_int<17> last_before = 0, earlier_before = 0;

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
    const bool calm = now.calm & !now.lost, hit = now.hit & !now.lost;

    const bool ready = calm_run >= C::before, is_live = calm & (calm_run >= live_run - 1);
    const bool triggered = hit & ready;
    const bool opens = triggered | (calm & ready & (remaining == 0) & (response_phase == 0) & (previous_hits != 0));
    const bool spoilt = !calm & (!real | (remaining <= C::after));
    const bool closes = calm & (remaining == 1);
    // Clipping spoils a window, but it shows that the pulse was above full scale.
    const bool too_tall = real & clipped & (remaining != 0) & (spoilt | closes);
    calm_run = !calm ? run_t(0) : is_live ? calm_run : run_t(calm_run + 1);
    remaining = opens ? run_t(window - 1) : spoilt | (remaining == 0) ? run_t(0) : run_t(remaining - 1);
    real = opens ? triggered : real;
    clipped = now.clipped | (clipped & !opens);
    sum = opens ? decltype(sum)(now.y) : decltype(sum)(sum + now.y);
    last_before = opens ? previous_y : last_before;
    earlier_before = opens ? earlier_y : earlier_before;

    tick pulse = {0, 0, false, now.last}, blank = pulse;
    const int one = 1 << weight_fraction;
    weight_t quick_weight = too_tall ? one : 0, slow_weight = quick_weight, above = quick_weight;
    if (closes & !clipped) {
      const auto area = shl<8>(sum) + (now.y - last_before) * C::last_tail +
                        (previous_y - earlier_before) * C::earlier_tail;
      const ap_int<sum_bits> coarse = area >> 4;
      const ap_int<12> energy = saturate<ap_int<12> >(rounded<28>(coarse * given.gain));
      const ap_int<13> spread = energy + C::response_bins / 2;
      const weight_t weight = shl<1>(quick.weight) - slow.weight;
      const bool in_range = energy < spectrum_bins;
      pulse = {energy < 0 ? 0 : energy.to_int(), weight, real && in_range, now.last};
      blank = {spread, saturate<weight_t>(rounded<weight_fraction>(weight * previous_hits)),
               !real && spread >= 0 && spread < C::response_bins, now.last};
      quick_weight = real ? weight_t(quick.weight) : weight_t(0);
      slow_weight = real ? weight_t(slow.weight) : weight_t(0);
      above = real && !in_range ? weight : weight_t(0);
    }
    if (pulse.present | now.last) pulses.write(pulse.pack());
    if (blank.present | now.last) blanks.write(blank.pack());
    quick_total += quick_weight;
    slow_total += slow_weight;
    overflow += above;

    ++samples;
    followed += !now.lost;
    live += is_live;
    blind += quick.blind();
    triggers += triggered;
    const bool ticks = tick_phase.advance();
    quick.pass(!now.lost, is_live, ticks);
    slow.pass(!now.lost, is_live, ticks);

    // The hits of neighbouring blocks are alike only as far as the rate varies.
    hits += hit;
    block_hits += hit;
    if (burst_phase == (1 << C::burst_shift) - 1) {
      hit_products += block_hits * previous_hits;
      previous_hits = block_hits;
      block_hits = 0;
    }
    ++burst_phase;
    ++response_phase;
    earlier_y = previous_y;
    previous_y = now.y;
    first = false;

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

  void restart() {
#pragma HLS INLINE
    first = true;
    previous_y = earlier_y = 0;
    calm_run = remaining = 0;
    tick_phase = cycle<window>();
    response_phase = 0;
    burst_phase = 0;
    block_hits = previous_hits = 0;
    quick.restart();
    slow.restart();
    samples = followed = live = blind = triggers = hits = 0;
    quick_total = slow_total = overflow = 0;
    hit_products = 0;
  }
};

}  // namespace pg
#endif
