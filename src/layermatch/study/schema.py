"""The study file. docs/study-file.md describes each key."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Names = Annotated[list[str], BeforeValidator(_listed)]
Patterns = Annotated[Names, Field(min_length=1)]
Level = Annotated[float, Field(gt=0, lt=1)]
Smoothing = Annotated[float, Field(ge=0, le=0.1)]
Permutations = Annotated[int, Field(ge=19, le=100_000)]
Delay = Annotated[float, Field(ge=0, le=30)]

Test = Literal["calibrated", "paper"]
Side = Annotated[int, Field(ge=1, le=1024)]

BUILDER = r"[A-Za-z_][\w.]+:[A-Za-z_]\w*"
VIEW_KEYS = ("size", "stack", "spacing", "mean", "std")
DEFAULT_DELAYS_S = (5.0, 6.0)
DEFAULT_COMPONENTS = 100


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    def exactly_one(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key)]
        if len(given) != 1:
            found = f", not {' and '.join(given)}" if given else ""
            raise ValueError(f"give exactly one of {', '.join(keys)}{found}")

    def reaches(self, alpha: float, key: str) -> None:
        if alpha < 1 / (getattr(self, key) + 1):
            raise ValueError(f"no p can reach an `alpha` of {alpha:g}: raise `{key}`")

    def only_with(self, condition: object, what: str, *keys: str) -> None:
        if not condition and (given := [key for key in keys if key in self.model_fields_set]):
            raise ValueError(f"`{given[0]}` applies only to {what}")


class RecordingSettings(Settings):
    files: Patterns | None = None
    events: Patterns | None = None
    stimuli: str | None = None
    size: Side | None = None
    reference: Patterns | None = None
    offset_s: float = 0
    max_frame_s: PositiveFloat = 2
    max_rest_s: NonNegativeFloat = 120
    max_overrun_s: NonNegativeFloat = 10

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.exactly_one("files", "events")
        self.only_with(self.events, "`events`", "stimuli", "size")
        return self

    @property
    def patterns(self) -> list[str]:
        return self.files or self.events or []


class ImageSettings(Settings):
    files: Patterns
    count: Annotated[int, Field(ge=4, le=5000)] = 2048
    distance: str = "correlation"
    size: Side | None = None


class BoldSettings(Settings):
    files: Patterns | None = None
    fmriprep: str | None = None
    participants: Names = []
    tasks: Names = []
    space: str | None = None
    mask: Patterns | None = None
    confounds: Patterns | None = None
    confound_columns: Names | None = None
    high_pass_s: NonNegativeFloat = 100
    tr_s: PositiveFloat | None = None
    start_time_s: float | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.exactly_one("files", "fmriprep")
        self.only_with(self.fmriprep, "`fmriprep`", "participants", "tasks")
        tables = self.fmriprep or self.confounds
        self.only_with(tables, "`confounds` or `fmriprep`", "confound_columns")
        return self


class ModelSettings(Settings):
    network: str | dict[str, str] | None = None
    pixels: bool = False
    annotations: bool | list[str] = False
    motor: bool = False
    games: Names = []
    events: Patterns | None = None
    arrays: Patterns | None = None
    rdms: Patterns | None = None
    variable: str | None = None
    layers: Patterns | None = None
    conditions: str = "trial_type"
    modulators: Names = []
    components: PositiveInt | None = None
    basis: str | None = None
    basis_frames: Annotated[int, Field(ge=2, le=50_000)] = 4000
    delays_s: Annotated[list[Delay], BeforeValidator(_listed), Field(min_length=1)] | None = None
    hrf: bool | None = None
    size: Side | None = None
    stack: Annotated[int, Field(ge=1, le=64)] | None = None
    spacing: Annotated[int, Field(ge=1, le=64)] | None = None
    mean: Annotated[list[float], BeforeValidator(_listed)] = [0.0]
    std: Annotated[list[PositiveFloat], BeforeValidator(_listed)] = [1.0]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.network == "" or self.arrays == [""]:
            raise ValueError(f"name the `{'arrays' if self.arrays else 'network'}`")
        self.exactly_one("network", "pixels", "annotations", "motor", "events", "arrays", "rdms")
        self.only_with(self.network or self.arrays or self.rdms, "a network", "layers")
        self.only_with(self.arrays or self.rdms, "arrays and RDMs", "variable")
        self.only_with(self.is_built, "a `module:function` network", *VIEW_KEYS)
        if {len(self.mean), len(self.std)} - {1, self.stack or 3}:
            raise ValueError("`mean` and `std` take one value, or one for each channel")
        self.only_with(self.events, "events", "conditions", "modulators")
        wide = self.sees_frames or self.arrays
        self.only_with(wide, "networks, pixels and arrays", "components")
        self.only_with(self.sees_frames, "networks and pixels", "basis", "basis_frames")
        self.only_with(not self.basis, "a model without `basis`", "components", "basis_frames")
        self.only_with(not self.hrf, "a model without `hrf`", "delays_s")
        return self

    @property
    def is_built(self) -> bool:
        """Whether the network is a user's `module:function`."""
        return bool(re.fullmatch(BUILDER, str(self.network)))

    @property
    def sees_frames(self) -> bool:
        return bool(self.network or self.pixels)

    @property
    def lags_s(self) -> tuple[float, ...]:
        """The delays in use. There are none for a model that is convolved with the HRF."""
        convolved = self.hrf
        if convolved is None:
            convolved = bool((self.events or self.motor) and not self.delays_s)
        return () if convolved else tuple(dict.fromkeys(self.delays_s or DEFAULT_DELAYS_S))


class EncodingSettings(Settings):
    alphas: Annotated[list[PositiveFloat], BeforeValidator(_listed), Field(min_length=1)] | None = (
        None
    )
    test: Test = "calibrated"
    block: PositiveInt = 40
    resamples: Annotated[int, Field(ge=1000, le=10**6)] | None = None
    q: Level = 0.05
    by_layer: bool = True


class AtlasSettings(Settings):
    image: str
    labels: str | None = None
    space: str | None = None


class RegionSettings(Settings):
    atlases: Annotated[list[AtlasSettings], BeforeValidator(_listed)] = []
    preset: Literal["paper"] | None = None
    threshold_percent: Annotated[float, Field(gt=0, le=100)] = 25
    groups: dict[str, Patterns] = {}
    dorsal: Names = []
    ventral: Names = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.atlases or self.preset):
            raise ValueError("give `atlases`, `preset` or both")
        if bool(self.dorsal) != bool(self.ventral):
            raise ValueError("give both `dorsal` and `ventral`, or neither")
        self.only_with(self.atlases, "local `atlases`", "threshold_percent")
        return self


class OfOneModel(Settings):
    """An analysis of one model, which by default is the study's first."""

    model: str | None = None


class BehaviourSettings(OfOneModel):
    baselines: Names | None = None
    every: PositiveInt = 10
    smoothing: Smoothing = 0.005
    test: Test = "calibrated"
    block: PositiveInt = 40
    permutations: Permutations = 1000


class ComparisonSettings(OfOneModel):
    test: Test = "calibrated"
    layers: bool = True
    control_centres_mm: list[Annotated[list[float], Field(min_length=3, max_length=3)]] | None = (
        None
    )
    control_radius_mm: PositiveFloat = 10


class RsaSettings(Settings):
    models: Patterns | None = None
    distance: str = "correlation"
    every: PositiveInt = 20
    max_frames: Annotated[int, Field(ge=10, le=15_000)] = 3000
    delay_s: Delay = 6
    method: Literal["rho_a", "spearman", "pearson"] = "rho_a"
    test: Test = "calibrated"
    block: PositiveInt = 40
    permutations: Permutations = 1000
    alpha: Level = 0.05

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.reaches(self.alpha, "permutations")
        return self


class GlmSettings(OfOneModel):
    competing: Names = []
    components: PositiveInt = 10
    smoothing: Smoothing = 0.005
    fwhm_mm: NonNegativeFloat = 5
    ar_order: Annotated[int, Field(ge=1, le=10)] = 5
    threshold_p: Level = 0.001
    alpha: Level = 0.05
    resamples: Annotated[int, Field(ge=99, le=20_000)] = 1000

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.reaches(self.alpha, "resamples")
        return self


class FilterSettings(OfOneModel):
    layer: str = "conv3"
    every: PositiveInt = 10
    max_frames: Annotated[int, Field(ge=50, le=20_000)] = 2000
    voxel_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    max_voxels: PositiveInt = 300


class InvarianceSettings(Settings):
    """It has no keys of its own: the section asks for the analysis, and [filters] sets it up."""


class PlantedSettings(Settings):
    image: str


class PerformanceSettings(Settings):
    """It has no keys."""


class ProbeSettings(Settings):
    splits: Annotated[int, Field(ge=2, le=200)] = 20


class SlurmSettings(Settings):
    jobs: Annotated[int, Field(ge=1, le=1000)] = 4
    cores: PositiveInt = 4
    memory_gb: PositiveInt = 16
    walltime: str = "04:00:00"
    partition: str | None = None
    account: str | None = None
    interface: str | None = None
    directives: Names = []
    setup: Names = []


class CloningSettings(Settings):
    networks: Patterns


_FOR_IMAGES = ("performance", "probes", "cloning")
_FOR_ALL = ("title", "description", "output", "seed", "device", "models", "slurm")
_NEEDS = {
    "encoding": ["bold"],
    "regions": ["bold"],
    "planted": ["bold"],
    "comparison": ["bold"],
    "glm": ["bold", "recordings"],
    "behaviour": ["recordings"],
    "filters": ["recordings"],
    "invariance": ["filters"],
}


class Study(Settings):
    title: str | None = None
    description: str = ""
    output: str | None = None
    seed: NonNegativeInt = 0
    device: str = "auto"
    exclude: Names = []
    images: ImageSettings | None = None
    recordings: RecordingSettings | None = None
    bold: BoldSettings | None = None
    regions: RegionSettings | None = None
    models: Annotated[dict[str, ModelSettings], Field(min_length=1)]
    encoding: EncodingSettings = EncodingSettings()
    behaviour: BehaviourSettings | None = None
    comparison: ComparisonSettings | None = None
    rsa: RsaSettings | None = None
    glm: GlmSettings | None = None
    filters: FilterSettings | None = None
    invariance: InvarianceSettings | None = None
    planted: PlantedSettings | None = None
    performance: PerformanceSettings | None = None
    probes: ProbeSettings | None = None
    cloning: CloningSettings | None = None
    slurm: SlurmSettings | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.only_with(self.images, "a study with [images]", *_FOR_IMAGES)
        if self.images:
            return self._of_images()
        if not (self.bold or self.recordings):
            raise ValueError("add a [bold] section, a [recordings] section or both, or [images]")
        for name, model in self.models.items():
            if model.rdms or (model.arrays and model.layers):
                raise ValueError(f"model {name!r}: `rdms`, and `layers` of arrays, need [images]")
            if not (model.events or model.arrays or self.recordings):
                raise ValueError(f"model {name!r} needs frames: add a [recordings] section")
        for name, sections in _NEEDS.items():
            for needed in sections if name in self.model_fields_set else ():
                if getattr(self, needed) is None and needed != "bold":
                    raise ValueError(f"[{name}] needs a [{needed}] section")
        return self

    def _of_images(self) -> Self:
        others = sorted(self.model_fields_set - {"images", *_FOR_IMAGES, *_FOR_ALL})
        self.only_with(False, "a study without [images]", *others)
        for name, model in self.models.items():
            allowed = {"network", "arrays", "rdms", "variable", "layers", *VIEW_KEYS}
            odd = sorted(model.model_fields_set - allowed)
            if odd or isinstance(model.network, dict):
                problem = f"takes no `{odd[0]}`" if odd else "needs one `network`"
                raise ValueError(f"with [images], model {name!r} {problem}")
        return self

    @property
    def idle(self) -> list[str]:
        """The sections that do nothing for want of BOLD."""
        wanting = [name for name, sections in _NEEDS.items() if "bold" in sections]
        return [] if self.bold else [name for name in wanting if name in self.model_fields_set]
