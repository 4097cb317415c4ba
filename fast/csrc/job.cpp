// Plans a job: as few axes as possible, a loop that suits their strides, and the shape of a block.
#include "job.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>

namespace {

constexpr Size BLOCK_BYTES = 32 << 10;
// Tiles of this size leave most of the first-level cache to the data.
constexpr Size USUAL_TILE_BYTES = 4 << 10;
constexpr Size SHORT_ROW_BYTES = 1024;

// Streaming saves reading the result's old contents, but leaves nothing in the cache. So it pays once the traffic
// outgrows the last cache. A very large cache is shared by many cores, and one call cannot count on all of it.
const Size STREAM_FROM = [] {
    Size kilobytes = 0;
    // On AMD's chips `sysconf` adds up the caches of all groups of cores.
    if (FILE* file = std::fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "r")) {
        if (std::fscanf(file, "%tdK", &kilobytes) != 1) kilobytes = 0;
        std::fclose(file);
    }
    constexpr Size AT_MOST = 30 << 20;
    return kilobytes > 0 ? std::min((kilobytes << 10) * 3 / 2, AT_MOST) : AT_MOST;
}();

// Drops the axes of size 1, and merges the neighbours that every operand allows. At least two are left.
void merge_axes(Job& job, const std::vector<Axis>& shape) {
    job.bytes = job.itemsize;
    for (Axis axis : shape) {
        if (axis.size == 1) continue;
        bool merges = !job.axes.empty();
        for (int k = 0; merges && k < job.operands; k++) {
            merges = axis.strides[k] == job.axes.back().strides[k] * job.axes.back().size;
        }
        axis.out_stride = job.bytes;
        job.bytes *= axis.size;
        if (merges) {
            job.axes.back().size *= axis.size;
        } else {
            job.axes.push_back(axis);
        }
    }
    while (job.axes.size() < 2) job.axes.push_back({1, {}, job.bytes});
}

// Whether the elements of operand k are `step` bytes apart throughout the first `rank` axes.
bool runs_at(const Job& job, int k, int rank, Size step) {
    for (int i = 0; i < rank; i++) {
        if (job.axes[i].size > 1 && job.axes[i].strides[k] != step) return false;
        step *= job.axes[i].size;
    }
    return true;
}

// The gaps between an operand's columns are read too, as far as they share a cache line.
Size traffic(const Job& job) {
    Size total = job.bytes;
    for (int k = 0; k < job.operands; k++) {
        Size distinct = std::clamp(std::abs(job.axes[0].strides[k]), job.itemsize, LINE);
        for (const Axis& axis : job.axes) distinct *= axis.strides[k] ? axis.size : 1;
        total += distinct;
    }
    return total;
}

// If an operand jumps between columns but is close-packed along another axis, makes that axis the rows. A block then
// uses each cache line of that operand fully.
bool bring_transposed_axis_in(Job& job) {
    for (int k = 0; k < job.operands; k++) {
        const Size jump = std::min(LINE, std::abs(job.axes[0].strides[k]));
        for (size_t i = 1; i < job.axes.size(); i++) {
            const Size stride = std::abs(job.axes[i].strides[k]);
            if (0 < stride && stride < jump) {
                std::swap(job.axes[1], job.axes[i]);
                return true;
            }
        }
    }
    return false;
}

bool should_join(const Job& job) {
    const Size row_bytes = job.axes[0].size * job.itemsize, rows = job.axes[1].size;
    if (rows == 1 || row_bytes > SHORT_ROW_BYTES) return false;
    if (row_bytes < job.vector_bytes || (job.axes.size() > 2 && rows * row_bytes < 4 * LINE)) return true;
    // Joining is nearly free if each operand is dense or has only one row, whose tile then serves many blocks.
    for (int k = 0; k < job.operands; k++) {
        if (job.axes[1].strides[k] && !runs_at(job, k, 2, job.itemsize)) return false;
    }
    return rows * row_bytes >= 8 * USUAL_TILE_BYTES;
}

// A joined block is whole along its inner axes, and as long along the next one as fills a tile.
void cut_joined(Job& job) {
    Size slab_bytes = job.itemsize;
    size_t i = 0;
    for (; i + 1 < job.axes.size() && slab_bytes * job.axes[i].size <= USUAL_TILE_BYTES; i++) {
        slab_bytes *= job.axes[i].extent = job.axes[i].size;
    }
    const Size fitting = USUAL_TILE_BYTES / slab_bytes, whole_lines = LINE / std::gcd(LINE, slab_bytes);
    job.axes[i].extent = std::min(job.axes[i].size, fitting < whole_lines ? fitting : fitting - fitting % whole_lines);
    job.block_rank = int(i) + 1;
}

void cut_rows(Job& job, Size most_row_bytes, Size block_bytes) {
    Axis &columns = job.axes[0], &rows = job.axes[1];
    columns.extent = std::min(columns.size, most_row_bytes / job.itemsize);
    rows.extent = std::min(rows.size, block_bytes / (columns.extent * job.itemsize));
}

// A block reads a few cache lines of each column. The blocks are about equally wide, since a narrow one is slow.
void cut_transposed(Job& job) {
    const Size rows = std::min({job.axes[1].size, 4 * LINE / job.itemsize, 2 * LINE});
    const Size row_bytes = job.axes[0].size * job.itemsize, widest = TILE_BYTES / rows / LINE * LINE;
    const Size count = (row_bytes - 1) / widest + 1;
    cut_rows(job, ((row_bytes - 1) / count / SQUARE_BYTES + 1) * SQUARE_BYTES, TILE_BYTES);
}

// Takes the loop that reads the most repeating operands as such, and marks for packing all that it cannot read.
void choose_loop(Job& job, const InstructionSet& set, std::string_view operation, Type type) {
    const int rank = job.joined ? job.block_rank : 1;
    unsigned dense = 0, repeating = 0;
    for (int k = 0; k < job.operands; k++) {
        dense |= runs_at(job, k, rank, job.itemsize) << k;
        repeating |= runs_at(job, k, rank, 0) << k;
    }
    unsigned& repeats = job.repeats = repeating;
    while (!(job.loop = set.find_loop(operation, type, repeats)) && repeats) repeats = (repeats - 1) & repeating;
    job.packed = ~(dense | repeats) & ((1u << job.operands) - 1);
}

// Blocks can go to the loop in one call if each is one row, and they all use the same tiles.
int find_batch_axis(const Job& job) {
    const int axis = job.joined ? job.block_rank - 1 : 0;
    for (int k = 0; k < job.operands; k++) {
        if (job.packed >> k & 1 && job.axes[axis].strides[k]) return -1;
    }
    return job.copies || (!job.joined && job.axes[1].extent > 1) ? -1 : axis;
}

}  // namespace

bool Job::prepare(const InstructionSet& set, std::string_view operation, Type type, int operand_count,
                  std::vector<Axis> shape) {
    operands = operand_count;
    vector_bytes = set.vector_bytes;
    itemsize = std::gcd(type.size, Size(8));
    shape.insert(shape.begin(), {type.size / itemsize, {itemsize}});  // A long double is copied as several words.
    merge_axes(*this, shape);
    joined = should_join(*this);
    const bool transposed = !joined && bring_transposed_axis_in(*this);
    if (joined) cut_joined(*this);
    choose_loop(*this, set, operation, type);
    streams = !transposed && traffic(*this) >= STREAM_FROM;
    copies = operation == "copy" && packed && !streams;
    if (transposed) {
        cut_transposed(*this);
    } else if (!joined) {
        const Size block_bytes = packed ? USUAL_TILE_BYTES : BLOCK_BYTES;
        cut_rows(*this, block_bytes, block_bytes);
    }
    batch_axis = find_batch_axis(*this);
    blocks = 1;
    for (const Axis& axis : axes) blocks *= (axis.size - 1) / axis.extent + 1;
    pack = set.find_pack(itemsize);
    return loop != nullptr;
}

bool Job::lies_like_result(int k) const {
    auto alike = [&](const Axis& axis) { return axis.size == 1 || axis.strides[k] == axis.out_stride; };
    return std::all_of(axes.begin(), axes.end(), alike);
}

bool Job::clobbers(const Addresses& at, int k) const {
    uintptr_t low = uintptr_t(at.operands[k]), high = low + itemsize;
    for (const Axis& axis : axes) (axis.strides[k] < 0 ? low : high) += (axis.size - 1) * axis.strides[k];
    if (high <= uintptr_t(at.out) || uintptr_t(at.out) + bytes <= low) return false;
    return !(at.operands[k] == at.out && lies_like_result(k));
}
