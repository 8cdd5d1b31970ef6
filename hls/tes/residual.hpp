// Takes the drawn pulse from the record, and corrects the height for the arrival time.
//
// In:   66 outputs of the decoder; size, baseline, height and pre-trigger delta; 64 means.
// Out:  64 residuals; then height, arrival, baseline, pre-trigger delta and the residuals' mean
//       square, the last with 8 bits of fraction.
// Rate: 73 clocks a record. Cost: 2 multipliers.
#ifndef PG_TES_RESIDUAL_HPP
#define PG_TES_RESIDUAL_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

struct residual {
  // The steps of a record.
  enum { SIZE, BASELINE, HEIGHT, DELTA, FIRST_BLOCK, HEIGHT_OUT = FIRST_BLOCK + BLOCKS };
  enum { ARRIVAL_OUT = HEIGHT_OUT + 1, BASELINE_OUT, DELTA_OUT, POWER_OUT };

  typedef ap_int<27> drawn_t;

  cycle<POWER_OUT + 1> time;
  bool on_measures = true, on_means = false, on_shapes = false;
  pulse_size_t size = 0;
  latent_t above_first = 0, height = 0, delta = 0;
  mean_t first_mean = 0;
  ap_uint<41> squares = 0;

  bool step(hls::stream<shape_t>& shapes, hls::stream<latent_t>& measures,
            hls::stream<mean_t>& means, hls::stream<level_t>& residuals,
            hls::stream<ap_int<32> >& figures) {
#pragma HLS INLINE
    if ((on_measures && measures.empty()) || (on_means && means.empty())) return false;
    if (on_shapes && shapes.empty()) return false;
    const int now = time.index;
    latent_t measure = 0;
    mean_t mean = 0;
    shape_t shape = 0;
    if (on_measures) measure = measures.read();
    if (on_means) mean = means.read();
    if (on_shapes) shape = shapes.read();
    if (now == SIZE) size = measure;
    if (now == BASELINE) above_first = measure;
    if (now == HEIGHT) height = measure;
    if (now == DELTA) delta = measure;
    if (now == FIRST_BLOCK) first_mean = mean;

    const drawn_t drawn = draw(shape);
    const level_t left = left_of(mean, drawn);
    if (on_means) residuals.write(left);
    squares = (now == SIZE ? ap_uint<41>(0) : squares) + square(on_means ? left : level_t(0));

    if (now >= HEIGHT_OUT) {
      ap_int<32> figure = saturate<ap_int<32> >(squares >> (2 * MEAN_FRACTION + 6 - 8));
      if (now == HEIGHT_OUT) figure = height + drawn;
      if (now == ARRIVAL_OUT) figure = shape;
      if (now == BASELINE_OUT) figure = baseline();
      if (now == DELTA_OUT) figure = delta;
      figures.write(figure);
    }
    on_means = now == DELTA || (on_means && now != HEIGHT_OUT - 1);
    on_shapes = now == DELTA || (on_shapes && now != ARRIVAL_OUT);
    on_measures = time.advance() || (on_measures && now != DELTA);
    return true;
  }

  ap_int<latent_t::width + 2> baseline() const {
#pragma HLS INLINE
    return first_mean + above_first;
  }
  drawn_t draw(shape_t shape) const {
#pragma HLS INLINE
    return rounded<SHAPE_FRACTION - MEAN_FRACTION>(size * shape);
  }
  level_t left_of(mean_t mean, drawn_t drawn) const {
#pragma HLS INLINE
    return saturate<level_t>(mean - baseline() - drawn);
  }
  static ap_uint<35> square(level_t left) {
#pragma HLS INLINE
    const ap_int<18> limited = saturate<ap_int<18> >(left);
    return limited * limited;
  }

  // The emulator takes the blocks between the first and the last in a plain loop. A record's means
  // have all come before the decoder has drawn anything.
  int plain_steps() const {
    return on_means && time.index > FIRST_BLOCK ? HEIGHT_OUT - 1 - time.index.to_int() : 0;
  }
  static bool is_plain(shape_t) { return true; }
  void plain_run(const shape_t* shapes, int count, hls::stream<latent_t>&,
                 hls::stream<mean_t>& means, hls::stream<level_t>& residuals,
                 hls::stream<ap_int<32> >&) {
    const residual own = *this;  // which the compiler can keep in registers
    long long sum = 0;
    for (int at = 0; at < count; ++at) {
      const level_t left = own.left_of(means.read(), own.draw(shapes[at]));
      residuals.write(left);
      sum += square(left).to_int64();
    }
    squares += sum;
    skip(time, count);
  }
};

}  // namespace tes
}  // namespace pg
#endif
