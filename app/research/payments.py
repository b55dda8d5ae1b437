"""Payment lists in Prolific's formats: one id per line to approve, or `id,amount` for a bonus.

An approval can be repeated harmlessly, but a bonus is paid each time that it is submitted. The listeners who
appear in a bonus list for the first time are therefore recorded as a numbered batch. The record is a file in
the study's directory, so it is backed up and deleted with the study. It holds row ids, and no personal data.
"""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path

from pydantic import BaseModel, TypeAdapter
from sqlalchemy import Row

from babblelab.app.home import Home
from babblelab.app.research.review import list_listeners
from babblelab.app.studies.study import Study
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.files import write_file

RECIPIENT_LABELS = {"done": "finished", "screened_out": "screened out", "full": "rejected when full"}
CHECKSUM_LENGTH = 6


class BonusBatch(BaseModel, frozen=True):
    """The listeners whom one bonus list included for the first time. The field names are stored keys."""

    number: int
    status: str
    listener_ids: list[int]
    created_at: float


_BATCH_LIST_ADAPTER = TypeAdapter(list[BonusBatch])


@dataclass(frozen=True)
class PaymentList:
    """The listeners with one final `status`. `bonus` is the amount for each, or None in an approval list.

    `new_batch` holds those who are in no earlier bonus list, if there are any.
    """

    study_name: str
    status: str
    payee_ids: list[str]
    bonus: Decimal | None
    new_batch: BonusBatch | None = None

    def encode_lines(self) -> bytes:
        """Return the file's contents, which have neither a header nor a byte order mark."""
        line_suffix = "" if self.bonus is None else f",{self.bonus}"
        return "".join(f"{payee_id}{line_suffix}\n" for payee_id in self.payee_ids).encode()

    def build_file_name(self) -> str:
        """Return a name with the recipients, count and amounts, and a checksum that distinguishes lists."""
        payee_count = len(self.payee_ids)
        parts = [self.study_name, "approvals" if self.bonus is None else "bonuses"]
        parts += [str(payee_count), *RECIPIENT_LABELS[self.status].split()]
        if self.bonus is not None:
            parts += [f"{self.bonus}-each", f"{payee_count * self.bonus}-total"]
        checksum = hashlib.sha256(self.encode_lines()).hexdigest()[:CHECKSUM_LENGTH]
        return f"{'-'.join(parts)}-{checksum}.txt"


def build_payment_list(
    home: Home, study: Study, *, bonus: str | None, status: str, top_up: bool, batch: str | None = None
) -> PaymentList:
    """List the human listeners with `status`. The parameters are those of `export_payments`."""
    if not top_up and is_paid_automatically(study, status):
        raise InputError(
            f"Prolific automatically pays the listeners who were {RECIPIENT_LABELS[status]}, because they "
            "received the code `exits.screened_out.code`, so this list would pay them twice. To pay them "
            'more, or if that is not a paid screen-out code, pass --top-up or tick "Top up screen-outs".'
        )
    rows = [row for row in list_listeners(home, study) if row.status == status]
    amount, new_batch = None, None
    if bonus is not None:
        amount = _parse_amount(bonus)
        rows, new_batch = _select_bonus_recipients(rows, list_bonus_batches(study), status, batch)
    return PaymentList(study.name, status, [row.recruiter_id or row.code for row in rows], amount, new_batch)


def write_payment_list(study: Study, payment_list: PaymentList, path: Path) -> None:
    """Write the list to `path`, and then record its new batch."""
    write_file(path, payment_list.encode_lines())
    if payment_list.new_batch:
        batches = [*list_bonus_batches(study), payment_list.new_batch]
        write_file(_get_batch_path(study), _BATCH_LIST_ADAPTER.dump_json(batches))


def list_bonus_batches(study: Study) -> list[BonusBatch]:
    """List the study's recorded batches, oldest first."""
    path = _get_batch_path(study)
    return _BATCH_LIST_ADAPTER.validate_json(path.read_bytes()) if path.exists() else []


def is_paid_automatically(study: Study, status: str) -> bool:
    """Return whether listeners who leave early with `status` receive Prolific's paid screen-out code."""
    codes = {name: exit_page.code for name, exit_page in study.settings.exits}
    if study.settings.recruiter.kind != "prolific" or status not in ("screened_out", "full"):
        return False
    return codes[status] is not None and codes[status] == codes["screened_out"]


def describe_payment(payee_count: int, status: str, bonus: str | None) -> str:
    """Describe a list, as in "Recipients: 3 finished, 1.50 each, 4.50 in total."."""
    description = f"Recipients: {payee_count:,} {RECIPIENT_LABELS[status]}"
    if bonus is None:
        return f"{description}."
    amount = _parse_amount(bonus)
    return f"{description}, {amount} each, {payee_count * amount} in total."


def _get_batch_path(study: Study) -> Path:
    return study.audio_directory / f"bonus-batches-{study.id}.json"


def _select_bonus_recipients(
    rows: list[Row], batches: list[BonusBatch], status: str, selection: str | None
) -> tuple[list[Row], BonusBatch | None]:
    """Apply `selection`, the `batch` of `export_payments`. Return the rows and the batch to record."""
    earlier_batches = {str(batch.number): batch for batch in batches if batch.status == status}
    if selection in earlier_batches:
        listener_ids = set(earlier_batches[selection].listener_ids)
        return [row for row in rows if row.id in listener_ids], None
    listed_ids = {listener_id for batch in earlier_batches.values() for listener_id in batch.listener_ids}
    new_rows = [row for row in rows if row.id not in listed_ids]
    summary = (
        f"Listeners ({RECIPIENT_LABELS[status]}): {len(rows) - len(new_rows):,} in earlier bonus lists "
        f"(batches: {', '.join(earlier_batches) or 'none'}), and {len(new_rows):,} new. With --batch, or the "
        'Batch menu, choose "new", the number of a batch to list again, or "all" for a further bonus to all.'
    )
    if selection not in (None, "new", "all"):
        raise InputError(f"There is no batch {selection!r} of these recipients. {summary}")
    if selection is None and len(earlier_batches) + bool(new_rows) > 1:
        raise InputError(f"This list would pay some listeners twice. {summary}")
    if selection == "new" and earlier_batches and not new_rows:
        raise InputError(f"There is nobody new to pay. {summary}")
    new_ids = [row.id for row in new_rows]
    batch = BonusBatch(number=len(batches) + 1, status=status, listener_ids=new_ids, created_at=time.time())
    return new_rows if selection == "new" else rows, batch if new_rows else None


def _parse_amount(text: str) -> Decimal:
    with suppress(InvalidOperation):
        if (amount := Decimal(text.strip())) > 0 and amount == (rounded := amount.quantize(Decimal("0.01"))):
            return rounded
    raise InputError(f"The bonus {text!r} must be an amount in the study's currency, such as 1.50.")
