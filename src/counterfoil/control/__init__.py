"""The Python API for operators: `Control`, and the types that it returns and raises."""

from counterfoil.awaits.service import Completion
from counterfoil.awaits.views import AnswerRefused, AwaitView
from counterfoil.control.console_app import console
from counterfoil.control.control import Control
from counterfoil.control.gates import GateView
from counterfoil.control.incidents import Webhook
from counterfoil.control.observing import EvidenceView, Observation
from counterfoil.control.reconcile.report import Finding, Reconciliation
from counterfoil.control.reconcile.schedule import reconcile_schedule
from counterfoil.control.views import RecordDetails, RecordValues, RecordView, Report, UndoView
from counterfoil.core.errors import Refused
from counterfoil.files import BadFile
from counterfoil.store.findings import StoredFinding

__all__ = [
    "AnswerRefused",
    "AwaitView",
    "BadFile",
    "Completion",
    "Control",
    "EvidenceView",
    "Finding",
    "GateView",
    "Observation",
    "Reconciliation",
    "RecordDetails",
    "RecordValues",
    "RecordView",
    "Refused",
    "Report",
    "StoredFinding",
    "UndoView",
    "Webhook",
    "console",
    "reconcile_schedule",
]
