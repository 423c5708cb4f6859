from .history.transformer import HistoryTransformer as HistoryTransformer
