"""Sum up a round of labelling for its user."""

from collections import defaultdict

import numpy as np

from data_utils.columns import quoted
from pairlab.labelling import claims
from pairlab.labelling.counts import counted
from pairlab.labelling.fewshot import FittedModel
from pairlab.labelling.findings import Findings
from pairlab.labelling.sheet import MOST_NAMED, Sheet, name_rows
from pairlab.markdown import markdown_table
from pairlab.training.supervised import score_records


def _class_table(fitted: FittedModel, found: Findings) -> str:
    names = fitted.targets.names or []
    given, predicted = found.given.sum(0), found.guessed[~found.audit.labelled].sum(0)
    columns = {
        "tag" if fitted.targets.tags else "class": names,
        "given": [f"{count:,}" for count in given],
        "predicted": [f"{count:,}" for count in predicted],
    }
    if fitted.tested:
        scores = score_records(fitted.tested, fitted.targets, "held-out")
        columns["held-out F1"] = [
            f"{scores.get(f'f1/{name}', 0):.2f}" if count > 1 else "" for name, count in zip(names, given, strict=True)
        ]
    if shares := claims.class_shares(found.audit, found.given, found.guessed):
        columns["share of all rows"] = [f"{value:.0%} ({low:.0%} to {high:.0%})" for value, low, high in shares]
    return markdown_table([list(columns), *map(list, zip(*columns.values(), strict=True))])


def describe_accuracy(audit: claims.Audit, tags: bool) -> str:
    size = int(audit.sampled.sum())
    accuracy = claims.expected_accuracy(audit)
    if accuracy is None:
        wanted = min(claims.FEWEST_AUDITED - size, int((~audit.labelled & ~audit.sampled).sum()))
        return f"No accuracy can be promised yet. For an estimate, label {wanted} more of the rows marked audit."
    return (
        f"Expected accuracy{', with every tag right' if tags else ''}: {accuracy.value:.0%} "
        f"(95% interval {accuracy.low:.0%} to {accuracy.high:.0%}), from {size:,} audit rows."
    )


def describe_acceptance(found: Findings, precision: float) -> str:
    start = f"At {100 * precision:g}% precision,"
    if count := int(found.accept.sum()):
        return f"{start} {counted(count, 'row', 'rows')} can be accepted: see the column accept."
    if wanted := claims.audits_wanted(found.audit, precision):
        rows = counted(wanted, "more audit row", "more audit rows")
        return f"{start} no row can be accepted yet. That takes about {rows}, or more if the model errs."
    if found.audit.sampled.sum() < claims.FEWEST_AUDITED:
        return f"{start} no row can be accepted: the sheet is too small for a sample to prove that."
    return f"{start} no row can be accepted: too many audit rows are errors, or too few rows are left to prove it."


def describe_waiting(count: int) -> str:
    rows = counted(count, "audit row that you have answered does", "audit rows that you have answered do")
    return (
        f"{rows} not count yet: the random order has open rows earlier, since rows were added, changed or passed over."
    )


def _claims(found: Findings, sheet: Sheet, precision: float) -> list[str]:
    """Say what the audit rows show about the model's rows, and which of those are unfamiliar."""
    lines = [describe_accuracy(found.audit, sheet.tags), describe_acceptance(found, precision)]
    if gaps := [found.rows[index] for index in np.flatnonzero(found.audit.sampled & ~found.audit.labelled)]:
        lines.append(
            f"{counted(len(gaps), 'audit row has', 'audit rows have')} no label ({name_rows(sheet, gaps)}). "
            "Until you label such a row, it counts as an error, and in no class's share."
        )
    if waiting := int(found.draw.waiting.sum()):
        lines.append(f"{describe_waiting(waiting)} Label the audit rows with the lowest label_next first.")
    if unfamiliar := int(found.unfamiliar.sum()):
        share = unfamiliar / (~found.audit.labelled).sum()
        lines.append(
            f"{counted(unfamiliar, 'row is', 'rows are')} unfamiliar ({share:.0%}): like none that you have labelled. "
            "Look there for a missing class."
        )
    return lines


def _remarks(fitted: FittedModel, found: Findings, sheet: Sheet, cut: int) -> list[str]:
    """Say which labels were moved or not learnt, which classes rest on one row, and how the texts were read."""
    lines = []
    if sheet.corrections:
        copied = counted(len(sheet.corrections), "label was", "labels were")
        lines.append(f"{copied} copied from our columns into {sheet.label_column!r}.")
    if sheet.tags and sheet.label_column:
        lines.append("The labels are read as tags, any number to a row. --problem_type classification reads classes.")
    doubted = defaultdict(list)
    for row, reason in sheet.doubts.items():
        doubted[reason].append(row)
    if doubted:
        reasons = [f"{reason} ({name_rows(sheet, own)})" for reason, own in doubted.items()]
        lines.append(f"Not learnt: {'; '.join(reasons[:MOST_NAMED])}.")
    if lone := [str((fitted.targets.names or [])[index]) for index in np.flatnonzero(found.given.sum(0) == 1)]:
        lines.append(f"Check these, which you have given only once: {quoted(lone)}.")
    if easy := int(found.easy.sum()):
        lines.append(f"{counted(easy, 'easy row was', 'easy rows were')} answered without the first encoder.")
    if cut:
        lines.append(f"{counted(cut, 'text was', 'texts were')} too long to be read to the end.")
    return lines


def summarise(fitted: FittedModel, found: Findings, sheet: Sheet, precision: float, cut: int) -> str:
    """Write what the command prints. `cut` is the number of texts that were not read whole."""
    given = int(found.audit.labelled.sum())
    predicted = len(found.rows) - given
    yours = counted(given, "row has", "rows have")
    lines = [_class_table(fitted, found), "", f"{yours} your label, and {predicted:,} the model's."]
    if predicted:
        lines += _claims(found, sheet, precision)
    if suspects := int(found.suspect.sum()):
        lines.append(
            f"{counted(suspects, 'of your labels looks', 'of your labels look')} wrong: see the column suspect."
        )
    lines += _remarks(fitted, found, sheet, cut)
    if predicted:
        lines.append("To go on, label the rows in the order of label_next, and run this on that file.")
    return "\n".join(lines)


def summarise_topics(names: list[str], topics: np.ndarray, sheet: Sheet) -> str:
    """Write what the command prints for a sheet without labels."""
    counts = [[name, f"{count:,}"] for name, count in zip(names, np.bincount(topics), strict=True)]
    return (
        f"{markdown_table([['topic', 'rows'], *counts])}\n\n"
        "No labels were found, so the rows are grouped by topic. If the sheet has some, name their --label_column.\n"
        f"To go on, label about 30 rows under {sheet.label_column!r} in the order of label_next, and run this on that "
        "file. Or name your --classes."
    )
