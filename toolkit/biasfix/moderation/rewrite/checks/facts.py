"""Names, numbers and links: what a rewrite must carry over, and must not invent."""

import regex
from tokenizers import Tokenizer

from biasfix.text.links import LINK
from biasfix.text.normalization import normalize, simplified
from biasfix.text.words import jieba_tagger

_NUMBER = regex.compile(
    r"(?:(?<![\da-z])-)?[$€£¥]?\d+(?:[.,:/]\d+)*(?:%|[百千万亿]+|(?:[kmw]|bn)(?![a-z]))?"
    r"|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|billion)\b"
    r"|[一二两三四五六七八九十百][零〇一二两三四五六七八九十百千万亿]+"
    r"|[二两三四五六七八九十](?=[岁年月日天周号元块名位个次倍成点胎孩斤米层届套辆]|公[里斤]|小时|分钟)|一(?=胎)"
)
_TAG = regex.compile(
    r"#[^#\s]{1,40}#|(?<!\w)#[A-Za-z]\w*|@[\p{Han}\w-]{1,20}(?![\w-])|[\p{Extended_Pictographic}\p{RI}]"
)
_GENDERED = regex.compile(r"[男女娘妇婦妻婆妈媽爸]|m[ae]n|girl|boy|male|lad[yi]|wi[fv]e", regex.IGNORECASE)
_CAPITALISED = regex.compile(r"(?<![\p{Latin}\d])\p{Lu}\p{Latin}+")
_OPENING = regex.compile(r"""(?:^|[.!?:;"“‘(—-])[^\p{L}\d]*$""")
_COMMON_ENDING = regex.compile(r"(?:s|[a-z]{3}m[ae]n|ing|ed|ly|ism|ist|ess|ity|ion|hood|ful|ive|ous|able|n)$")
_GENDER_WORD = regex.compile(r"(?:wo|gentle|chair)?m[ae]n|(?:female|male|girl|boy|sir)s?|lady|ladies|mrs?|miss|ms")
_PRONOUNS = [regex.compile(pattern) for pattern in (r"\b(?:he|him|his|himself)\b", r"\b(?:she|hers?|herself)\b|她")]
_EITHER = regex.compile(r"\b(?:s?he|him|his|her) or (?:s?he|him|his|her)\b|他或她")
_TITLED = regex.compile(r"[小老]?\p{Han}(?=医生|老师|教授|律师|经理|先生|女士|主任|师傅|阿姨|大爷|警官|校长)")
_SURNAMES = frozenset(
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董潘袁蔡蒋余杜叶程苏魏吕丁沈姚"
    "卢姜崔钟谭陆汪范廖贾夏韦邹孟熊秦邱尹薛闫段雷侯陶黎贺顾毛郝龚邵钱严武戴莫孔汤欧"
)
_NOT_IN_NAMES = frozenset("男女娘妇妻夫婆爷妈爸姐妹哥弟汉的")
# Common words that jieba's dictionary lists as places or people.
_NOT_NAMES = frozenset(
    {"田园", "美丽", "东西", "爱美", "青春", "上门", "端庄", "王子", "长大", "歇斯底里", "治国", "阴阳", "上街", "长寿"}
    | {"扎堆", "美德", "上路", "天黑", "吉利", "何德何能", "范儿", "满嘴", "张狂", "英武"}
)


def numbers(text: str) -> list[str]:
    """Each number once, in order, since two that change places change the facts."""
    return list(dict.fromkeys(_NUMBER.findall(normalize(LINK.sub(" ", text)))))


class Facts:
    """`vocabulary` is a cased BPE tokenizer. Its ids rank words by frequency, which helps to tell names from words."""

    def __init__(self, vocabulary: Tokenizer) -> None:
        self._vocabulary = vocabulary

    def problems(self, old: str, new: str, lang: str) -> list[str]:
        normal_old, normal_new = normalize(old), normalize(new)
        lost = not self.contains(new, self.names(old, lang))
        invented = lang != "zh" and not self.contains(old, self.names(new, lang))
        faults = {
            "names": lost or invented,
            "numbers": numbers(old) != numbers(new),
            "links": set(LINK.findall(old)) != set(LINK.findall(new)) or not all(tag in new for tag in _tags(old)),
            "pronouns": any(p.search(_EITHER.sub("", normal_new)) and not p.search(normal_old) for p in _PRONOUNS),
        }
        return [name for name in faults if faults[name]]

    def names(self, text: str, lang: str) -> set[str]:
        text = LINK.sub(" ", text)
        words = [match[0] for match in _CAPITALISED.finditer(text) if self._is_name(match[0], text, match.start())]
        return {normalize(name) for name in words + (_chinese_names(simplified(text)) if lang == "zh" else [])}

    def contains(self, text: str, names: set[str]) -> bool:
        normalized = normalize(text)
        return all(_contains_name(normalized, name) for name in names)

    def _is_name(self, word: str, text: str, start: int) -> bool:
        lower = self._rank(word.lower())
        if min(self._rank(word), self._rank(word.capitalize())) < lower and lower[0] == 1:
            return True
        if word.isupper():  # emphasis, a text in capitals, or an acronym
            return lower[0] > 1 and len(word) <= 4 and not text.isupper()
        if _OPENING.search(text[:start]) or text.istitle():
            return lower[0] > 1 and (self._rank(word)[0] < lower[0] or not _COMMON_ENDING.search(word))
        return not _GENDER_WORD.fullmatch(word.lower())

    def _rank(self, word: str) -> tuple[int, int]:
        ids = self._vocabulary.encode(f" {word}", add_special_tokens=False).ids
        return len(ids), sum(ids)


def _tags(text: str) -> list[str]:
    """Hashtags, Chinese mentions and emoji, except those with a gender word: the bias may be in the tag itself."""
    return [tag for tag in _TAG.findall(text) if not _GENDERED.search(tag)]


def _contains_name(text: str, name: str) -> bool:
    if not name.isascii():
        return name in text
    return bool(regex.search(rf"(?<!\p{{Latin}}){regex.escape(name)}(?!\p{{Latin}})", text))


def _chinese_names(text: str) -> list[str]:
    """People, places and organisations as jieba tags them, without words such as 淑女 that it mistakes for names."""
    tagged = [(word, tag) for word, tag in jieba_tagger().cut(text) if word not in _NOT_NAMES]
    names = [word for word, tag in tagged if tag in ("ns", "nt") or (tag.startswith("nr") and word[0] in _SURNAMES)]
    titled = [match[0] for match in _TITLED.finditer(text) if match[0][-1] in _SURNAMES]
    return [name for name in names if len(name) > 1 and not set(name) & _NOT_IN_NAMES] + titled
