"""Judge each message by a model that saw neither it nor its copies."""

import numpy as np

from nbspam.errors import BadDataError
from nbspam.training import calibrate, fitting, splits, sweep
from nbspam.training.arrays import Floats
from nbspam.training.matrix import Matrix
from nbspam.training.sweep import Validation


def held_out_scores(matrix: Matrix, jobs: int | None = None) -> Floats:
    """Each message's log odds of spam or, if no label is spam, against its own label."""
    if not fitting.can_validate(matrix, 2):
        raise BadDataError(
            "an audit needs at least two different messages of two labels", "add mail"
        )
    parts = splits.split(matrix.y, matrix.groups, splits.Splitting())
    k = Validation(matrix, parts, jobs).least_loss(sweep.DEFAULT_GRID)
    validation = Validation(matrix, parts, jobs, most_messages=len(matrix) * len(parts.validation))
    if validation.spam is None:
        joints = np.vstack([fold.log_joints(k) for fold in validation.folds])
        is_own = validation.y[:, None] == np.arange(joints.shape[1])
        others = np.logaddexp.reduce(np.where(is_own, -np.inf, joints), axis=1)
        found = np.nan_to_num(others - joints[is_own], posinf=1e6, neginf=-1e6)
    else:
        predictors = validation.predictors(k)
        found = predictors @ np.array(calibrate.fit(predictors, validation.is_spam))
    scores = np.empty(len(matrix))
    scores[validation.messages] = found
    return scores
