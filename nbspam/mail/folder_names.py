"""The names of the inbox, Junk, Sent and other standard folders, in some twenty languages."""

import re
import unicodedata


def plain(name: str) -> str:
    """Return a folder's name without letter case, accents, spaces or punctuation, for comparing.

    >>> plain("Courrier indésirable") in JUNK
    True
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def decoded(name: str) -> str:
    """Decode a folder's name from modified UTF-7, in which Dovecot and offlineimap store it.

    >>> decoded("Ind&AOk-sirables")
    'Indésirables'
    """

    def decode(run: re.Match[str]) -> str:
        utf7 = f"+{run[1].replace(',', '/')}-".encode()
        return utf7.decode("utf-7", "replace") if run[1] else "&"

    return re.sub(r"&((?:[A-Za-z0-9+,]{3,})?)-", decode, name)


def names(text: str) -> frozenset[str]:
    """Return the `plain` form of each name in a comma-separated list."""
    return frozenset(map(plain, text.split(",")))


INBOX = names(
    """Inbox, Posteingang, Boîte de réception, Bandeja de entrada, Posta in arrivo, Postvak IN,
    Caixa de entrada, Inkorg, Inkorgen, Indbakke, Innboks, Saapuneet, Odebrane, Doručená pošta,
    Gelen Kutusu, Входящие, Вхідні, 受信トレイ, 受信箱, 收件箱, 收件匣, 받은편지함"""
)
JUNK = names(
    """Junk, Spam, Junk Email, Junk Mail, Bulk, Bulk Mail, Spamverdacht, Unerwünscht, Indésirables,
    Indésirable, Courrier indésirable, Courriers indésirables, Éléments indésirables, Pourriel,
    Pourriels, Correo no deseado, No deseado, Correo basura, Posta indesiderata, Indesiderata,
    Lixo Eletrônico, Lixo Electrónico, Ongewenste e-mail, Ongewenst, Skräppost, Uønsket mail,
    Uønsket post, Søppelpost, Roskaposti, Wiadomości-śmieci, Niechciane, Nevyžádaná pošta,
    Levélszemét, Gereksiz, Gereksiz E-posta, İstenmeyen, Спам, Нежелательная почта, Ανεπιθύμητα,
    迷惑メール, 垃圾邮件, 垃圾郵件, 스팸, 스팸함, 스팸편지함, 스팸메일함, 정크, 정크 메일"""
)
SENT = names(
    """Sent, Sent Items, Sent Mail, Sent Messages, Gesendet, Gesendete Elemente, Gesendete Objekte,
    Gesendete Nachrichten, Envoyés, Éléments envoyés, Messages envoyés, Enviados, Enviadas,
    Elementos enviados, Itens Enviados, E-mails enviados, Posta inviata, Inviata, Inviati,
    Verzonden, Verzonden items, Verzonden berichten, Skickat, Skickade, Sendt, Sendt post,
    Sendte elementer, Lähetetyt, Wysłane, Elementy wysłane, Odeslané, Odeslaná pošta, Elküldött,
    Elküldött elemek, Gönderilmiş Öğeler, Gönderilmiş Postalar, Отправленные, Надіслані,
    Απεσταλμένα, 送信済み, 送信済みメール, 送信済みアイテム, 送信済みトレイ, 已发送, 已发送邮件,
    已发邮件, 寄件備份, 보낸편지함, 보낸메일함"""
)
TRASH = names(
    """Trash, Bin, Deleted, Deleted Items, Deleted Messages, Deleted Mail, Wastebasket,
    Papierkorb, Gelöscht,
    Gelöschte Elemente, Gelöschte Objekte, Corbeille, Éléments supprimés, Papelera, Eliminados,
    Elementos eliminados, Cestino, Posta eliminata, Lixeira, Lixo, Itens Excluídos,
    Itens Eliminados, Prullenbak, Prullenmand, Verwijderde items, Papperskorg, Papperskorgen,
    Borttaget, Papirkurv, Slettet post, Slettede elementer, Roskakori, Poistetut, Kosz,
    Elementy usunięte, Koš, Odstraněná pošta, Kuka, Törölt elemek, Çöp Kutusu, Silinmiş Öğeler,
    Корзина, Удаленные, Кошик, Κάδος απορριμμάτων, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除,
    已删除邮件, 废纸篓, 垃圾桶, 垃圾箱, 刪除的郵件, 휴지통, 지운편지함"""
)
DRAFTS = names(
    """Drafts, Draft, Outbox, Templates, Unsent Messages, Entwürfe, Postausgang, Brouillons,
    Boîte d'envoi, Borradores, Bandeja de salida, Bozze, Posta in uscita, Rascunhos, Concepten,
    Utkast, Kladder, Kladd, Luonnokset, Robocze, Wersje robocze, Kopie robocze, Koncepty,
    Piszkozatok, Taslaklar, Черновики, Чернетки, Πρόχειρα, 下書き, 草稿, 草稿箱, 임시보관함"""
)
ALL = names(
    """All Mail, Alle Nachrichten, Tous les messages, Tutti i messaggi, Todos os e-mails,
    Alle e-mail, Alle berichten, Вся почта, すべてのメール, 所有邮件, 所有郵件, 전체보관함"""
)
