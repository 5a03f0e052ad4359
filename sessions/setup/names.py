"""What people call their files and columns, in English and in the Dutch of the registers."""

import re

from engine.reading.files import folded

_PERSON = r"(p?id|key|person|node|user|ego|vertex|individual|respondent)(_?(id|key|nr|no))?"
PERSON_KEY = rf"{_PERSON}|rinpersoon|nomem_encr\w*|pnr"
ANY_KEY = r"p?id|hhid|key|rinpersoon|nomem|nohouse|pnr"
SOURCE = rf"(source|src|from|ego|sender|origin|van)(_?(id|key|code))?|{_PERSON}_?[1a]|rinpersoon|[iu]"
TARGET = (
    rf"(target|dst|to|alter|receiver|dest|destination|naar)(_?(id|key|code))?|{_PERSON}_?[2b]"
    r"|rinpersoonrelatie|[jv]"
)
RELATION = r"(\w+_)?(relation(ship)?|relatie|type|layer|kind)(_(type|code))?"
KEY_LETTERS = {"rinpersoon": "rinpersoons", "rinpersoonrelatie": "rinpersoonsrelatie"}
"""At Statistics Netherlands a person is a number together with the letter of its source."""

HOUSEHOLD = r"(household|hh|home|house|huishouden|huishoud|address|dwelling)_?(id|key|nr|no)?|nohouse_encr\w*"
_AREA = (
    r"(region|regio|municipality|gemeente|gem|village|district|county|city|town|area|neighbou?rhood|buurt|wijk)"
    r"_?(id|code|\d{4})?"
)
PARENT = r"(parent|province|provincie|state|county|nuts\d?)(_(name|code))?"
REGION = rf"{_AREA}|{PARENT}"
REGION_KEY = rf"{_AREA}|code|statcode|geoid"
NAME = r"(\w+_)?(name|naam)|statnaam|label"
POPULATION = r"(total_)?(population|pop|inhabitants|residents|inwoners|aantal_inwoners|persons)(_?\d{4})?"
X, Y = r"(\w+_)?x|x_coord|easting", r"(\w+_)?y|y_coord|northing"
LAT, LON = r"(\w+_)?(lat|latitude)", r"(\w+_)?(lon|lng|long|longitude)"
COUNT = r"count|n|ties|flow|weight|total|number|aantal|value"

DEMOGRAPHIC = (
    r"age|leeftijd|born|birthyear|gender|sex|female|male|(gba)?geslacht|education|edu|opleiding|income|inkomen"
    r"|religion|caste|ethnicity|race|abroad|migrant|herkomst|marital|married"
)
ORDERED = r"education|edu|opleiding|level|niveau|rank|grade"
OUTCOME = r"outcome|label|vote|voted|turnout"
SURVEY_FILE = r"survey|respondents?|questionnaire|panel|answers|liss|enquete"
REGIONS_FILE = r"regions?|municipalit(y|ies)|gemeenten?|villages|districts|areas|counties"
PLAIN_FILE = r"ties|edges|edgelist|links|network|flows|data"
"""Words that say nothing about which network a file holds."""


def is_called(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, folded(name)) is not None


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def says(name: str, pattern: str) -> bool:
    """Return whether one of the name's words fits the pattern."""
    return any(re.fullmatch(pattern, word) for word in words_of(name))
