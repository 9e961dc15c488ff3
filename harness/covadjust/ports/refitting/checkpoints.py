"""The tables that a drafted port reads in place of R's data steps."""

from dataclasses import dataclass, field

import pandas as pd

from covadjust.ports.records import Statement
from covadjust.ports.refitting.calls import Data


@dataclass(eq=False)
class Checkpoint:
    """One file. `users` are the tables of the calls that it serves."""

    frame: pd.DataFrame
    users: list[Data] = field(default_factory=list)

    def can_serve(self, data: Data) -> bool:
        """Whether it is the same table, or the same rows with further columns."""
        first = self.users[0]
        if not (first.is_shared and data.is_shared):
            return self.frame.equals(data.frame)
        shared = self.frame.columns.intersection(data.frame.columns)
        return first.name == data.name and len(shared) > 0 and self.frame[shared].equals(data.frame[shared])

    def add(self, data: Data) -> None:
        """Take in the columns that it lacks."""
        self.frame = pd.concat([self.frame, data.frame.drop(columns=self.frame.columns, errors="ignore")], axis=1)
        self.users.append(data)

    def made_by(self, statements: list[Statement]) -> list[Statement]:
        """The statements that its variables depend on, in order."""
        found = set()
        for data in self.users:
            wanted = set(data.inputs)
            earlier = [statement for statement in statements if statement.number < data.statement]
            own = next((own for own in statements if own.number == data.statement), None)
            if own and own.is_compound and not any(statement.changes & wanted for statement in earlier):
                wanted |= own.uses  # it was made in a function or a loop
            for statement in reversed(earlier):
                if statement.changes & wanted:
                    found.add(statement.number)
                    wanted = (wanted - statement.changes) | statement.uses
        return [statement for statement in statements if statement.number in found]


def checkpoints_of(tables: list[Data]) -> dict[Data, Checkpoint]:
    """Each distinct table is saved once."""
    found: dict[Data, Checkpoint] = {}
    distinct: list[Checkpoint] = []
    for data in dict.fromkeys(tables):
        checkpoint = next((own for own in reversed(distinct) if own.can_serve(data)), None)
        if checkpoint is None:
            checkpoint = Checkpoint(data.frame)
            distinct.append(checkpoint)
        checkpoint.add(data)
        found[data] = checkpoint
    return found
