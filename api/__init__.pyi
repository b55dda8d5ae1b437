from .learner.learning import learn as learn
from .stimuli.errors import InputError as InputError
