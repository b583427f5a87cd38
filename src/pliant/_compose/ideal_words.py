"""The six methods of the PDE paper: three spaces, each with equal weights or with fusion."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pliant._base.errors import PliantError
from pliant._base.parallel import job_for_each_core
from pliant._base.vectors import Floats, Ints
from pliant._compose import sphere
from pliant._compose.design import distinct, groups, one_hot, sums_by
from pliant._compose.fusion import diagonal_carriers, map_carriers
from pliant._compose.gaussians import Gaussian
from pliant._compose.model import Model
from pliant._compose.settings import Settings
from pliant._compose.training import Training

SPACES = {"e": "raw", "pe": "raw", "lde": "centred", "plde": "centred", "gde": "tangent", "pde": "tangent"}
FUSED = ("pe", "plde", "pde")


@dataclass(frozen=True)
class IdealWords(Model):
    words: Floats  # (primitives, d), the slice means
    samples: Floats  # what the covariances are estimated from; no rows where the method has none
    sample_codes: Ints

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        assert not isinstance(settings.temperature, str)
        space, count, vectors = SPACES[settings.method], len(data.observed), data.vectors
        shares = data.shares(settings.temperature)
        if space == "tangent":
            context = sphere.intrinsic_mean(vectors, shares / count)
            cosines, stretch = sphere.log_terms(context, vectors)
            denoised = sums_by(data.group, count, shares * stretch, vectors)
            denoised -= np.outer(np.bincount(data.group, shares * stretch * cosines), context)
        else:
            denoised = sums_by(data.group, count, shares, vectors)
            context = denoised.mean(axis=0) * (space == "centred")
            denoised -= context
        slices = one_hot(data.observed, len(data.design.names)).T
        words = (slices @ denoised) / slices.sum(axis=1)[:, None]
        samples, codes = denoised, data.observed
        if settings.method not in FUSED:
            samples, codes = samples[:0].copy(), codes[:0]
        elif settings.samples == "image":
            samples, codes = sphere.log(context, vectors) if space == "tangent" else vectors - context, data.codes
        return cls(data.design, settings, data.seen, context, words, samples, codes)

    @cached_property
    def gaussians(self) -> list[Gaussian]:
        """One for each primitive, by code."""

        def fit(group: tuple[int, Ints]) -> Gaussian:
            code, rows = group
            return Gaussian.fit(self.samples[rows], self.words[code], self.settings.shrinkage, self.settings.epsilon)

        with job_for_each_core() as each:
            return each(fit, [group for column in self.sample_codes.T for group in groups(column)])

    def carriers(self, codes: Ints) -> Iterator[tuple[Ints, Floats]]:
        """The MAP points of distinct combinations, before blending and scaling, some rows at a time."""
        solve = diagonal_carriers if self.settings.covariance == "diagonal" else map_carriers
        return solve(self.gaussians, codes, self.settings.prior_precision)

    def eta(self, codes: Ints) -> Floats:
        """How far each combination trusts its MAP point over the equal-weight one (eq. 32)."""
        if not isinstance(self.settings.eta, str):
            return np.full(len(codes), self.settings.eta)
        evidence = np.array([1 - gaussian.delta for gaussian in self.gaussians])[codes].prod(axis=1)
        return np.sqrt(evidence) if self.settings.eta == "auto" else evidence

    def compose(self, codes: Ints) -> Floats:
        wanted, places = distinct(codes)
        repeats = len(wanted) < len(codes)
        codes = wanted if repeats else codes
        composed = np.empty((len(codes), len(self.context)), np.float32)
        for rows, offsets in self._offsets(codes):
            composed[rows] = self._place(offsets, codes[rows])
        return composed[places] if repeats else composed

    def _offsets(self, codes: Ints) -> Iterator[tuple[Ints, Floats]]:
        """The composites in the method's own space: s·u of eq. 30."""
        if self.settings.method in FUSED:
            return ((rows, blended * self._scale(blended, sums)) for rows, blended, sums in self._blends(codes))
        return (
            (rows, self._sums(codes[rows])) for rows in np.array_split(np.arange(len(codes)), len(codes) // 256 + 1)
        )

    def _scale(self, blended: Floats, sums: Floats) -> Floats | float:
        match self.settings.scale:
            case "count":
                return len(self.design.factors)
            case "all":
                return _matching_scales(blended, sums)[:, None]
            case "median":
                return self._median_scale
            case number:
                return float(number)

    def _blends(self, codes: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        eta = self.eta(codes).astype(np.float32)[:, None]
        for rows, carriers in self.carriers(codes):
            sums, blended = self._sums(codes[rows]), carriers.astype(np.float32, copy=False)
            blended *= eta[rows]
            blended += (1 - eta[rows]) / codes.shape[1] * sums
            yield rows, blended, sums

    @cached_property
    def _median_scale(self) -> float:
        """Over the combinations seen in fitting, so that a composite does not depend on what else is asked for."""
        return float(
            np.median(
                np.concatenate([_matching_scales(*pair) for _, *pair in self._blends(distinct(self.sample_codes)[0])])
            )
        )

    @cached_property
    def _words32(self) -> Floats:
        return self.words.astype(np.float32)

    def _sums(self, codes: Ints) -> Floats:
        sums = self._words32[codes[:, 0]]
        for column in codes.T[1:]:
            sums += self._words32[column]
        return sums

    def _place(self, offsets: Floats, codes: Ints) -> Floats:
        context = self.context.astype(np.float32)
        if SPACES[self.settings.method] == "tangent":
            if (
                self.settings.covariance == "diagonal"
            ):  # only a full covariance keeps the MAP point in the tangent plane
                offsets -= np.outer(offsets @ context, context)
            return sphere.exp(context, offsets)
        offsets += context
        if self.settings.normalize:
            lengths = _lengths(offsets)
            if (lengths < 1e-6).any():
                combination = self.design.decode(codes[lengths < 1e-6][:1])[0]
                raise PliantError(f"The ideal words of {combination!r} cancel out, so it has no direction.")
            offsets /= lengths[:, None]
        return offsets


def with_covariances(model: Model) -> IdealWords:
    if not isinstance(model, IdealWords) or model.settings.method not in FUSED:
        raise PliantError(f"The method {model.settings.method} has no covariances. Use {', '.join(FUSED)}.")
    return model


def _lengths(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def _matching_scales(blended: Floats, sums: Floats) -> Floats:
    """The factors that give each blend the length of the equal-weight composite."""
    return _lengths(sums) / np.maximum(_lengths(blended), 1e-12)
