"""What the given settings already do with each name. The user's own rules come before the plan's."""

from collections import defaultdict
from collections.abc import Iterable

from streamheal.analysis.dry_run import DryRun, RuleUse
from streamheal.analysis.matching.model import Correction
from streamheal.analysis.writers import Writer
from streamheal.names.globs import any_glob
from streamheal.settings import HealSettings


class GivenOutcome:
    """`run` is the dry run of the settings, or None if they have no rule of the user's own."""

    def __init__(self, settings: HealSettings, run: DryRun | None) -> None:
        self._run = run
        self._pins = settings.pins
        self._never = any_glob(glob.lower() for glob in settings.never) if settings.never else None
        self._uses: dict[Writer, dict[str, RuleUse]] = defaultdict(dict)
        for use in run.uses if run else ():
            self._uses[use.writer][use.name] = use

    def target(self, writer: Writer, name: str) -> str | None:
        """The dataset to which a rewrite or a pin sends this writer's name."""
        use = self._uses[writer].get(name)
        return use.target if use else None

    def is_left(self, name: str) -> bool:
        return self._run is None or name in self._run.left

    def forbids(self, names: Iterable[str]) -> bool:
        """Whether `never` has all of these names."""
        never = self._never
        return never is not None and all(never(name.lower()) for name in names)

    def leaves_open(self, correction: Correction) -> bool:
        """Whether some of its names stay wrong for its writers, and are not pinned."""
        if self._run is None:
            return True
        left = (self._run.left_by.get(writer, set()) for writer in correction.writers)
        return any(name not in self._pins for names in left for name in names & correction.targets.keys())

    def keeps(self, move: Correction) -> bool:
        """Whether most references to the old tables of a possible move still stay there."""
        moves = self._run.moves if self._run else {}
        return 2 * sum(moves.get(name) == new for name, new in move.targets.items()) < len(move.targets)

    def contradicts(self, correction: Correction) -> bool:
        """Whether a rewrite sends some of its names to other tables than the evidence does."""
        return any(self.rules_against(correction))

    def rules_against(self, correction: Correction) -> list[RuleUse]:
        if self._run is None or correction.is_move:
            return []
        moves, targets = self._run.moves, correction.targets
        return [
            use
            for writer in correction.writers
            for name in self._uses[writer].keys() & targets.keys()
            if name not in self._pins
            and (use := self._uses[writer][name]).target not in (targets[name], moves.get(targets[name]))
        ]
