from .errors import ClasswiseError as ClasswiseError
from .errors import ClasswiseWarning as ClasswiseWarning
from .errors import DataError as DataError
from .errors import OptionError as OptionError
from .estimators import EuclideanClassifier as EuclideanClassifier
from .estimators import GaussianClassifier as GaussianClassifier
from .estimators import MahalanobisClassifier as MahalanobisClassifier
from .estimators import NaiveBayesClassifier as NaiveBayesClassifier
from .estimators import SpectralAngleClassifier as SpectralAngleClassifier
from .estimators import SVMClassifier as SVMClassifier
from .jobs.converting import convert as convert
from .jobs.demo import demo as demo
from .jobs.inputs import read_samples as read_samples
from .jobs.inputs import read_table as read_table
from .jobs.mapping import classify_raster as classify_raster
from .jobs.mapping import map_scene as map_scene
from .jobs.models import load as load
from .jobs.models import save as save
from .jobs.predicting import predict as predict
from .jobs.training import evaluate as evaluate
from .jobs.training import train as train
from .methods.model import Model as Model
from .report.content import Report as Report
from .samples import Samples as Samples
from .threads import use_threads as use_threads
from .estimators import KNNClassifier as KNNClassifier

__version__: str
