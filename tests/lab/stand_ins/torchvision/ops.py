"""A stand-in for torchvision's compiled operators."""

from array import array


def _area(left, top, right, bottom):
    return max(right - left, 0) * max(bottom - top, 0)


def _overlap(one, other):
    shared = _area(*map(max, one[:2], other[:2]), *map(min, one[2:], other[2:]))
    return shared / (_area(*one) + _area(*other) - shared)


def nms(boxes, scores, threshold):
    kept = array("i")
    for index in sorted(range(len(boxes)), key=lambda each: -scores[each]):
        if all(_overlap(boxes[index], boxes[other]) <= threshold for other in kept):
            kept.append(index)
    return kept
